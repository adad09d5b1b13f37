# Finds the lines that this node would not take, and reads the ids that it lets root map. It changes nothing.
use strict;
use warnings;
use File::Temp;
use JSON::PP;
use PVE::INotify;
use PVE::LXC::Config;
use PVE::Tools;

my $request = decode_json(do { local $/; <STDIN> });

sub dropped_by_proxmox {
    my ($key, $value) = @_;
    local $SIG{__WARN__} = sub { };
    return !PVE::LXC::Config::parse_pct_config("/lxc/100.conf", "$key: $value\n")->{lxc};
}

# lxc-info loads a config, and runs nothing that is in it.
sub refused_by_lxc {
    my ($key, $value) = @_;
    # A line about a NIC needs the lines that Proxmox puts before it, and loading the other would create the file.
    return 0 if $key =~ /^lxc\.(net\.|log\.file$)/;
    my $dir = File::Temp->newdir();
    mkdir("$dir/check") or die "cannot create $dir/check: $!\n";
    PVE::Tools::file_set_contents("$dir/check/config", "$key = $value\n");
    return PVE::Tools::run_command(["lxc-info", "-P", "$dir", "-n", "check", "-s"], noerr => 1, outfunc => sub { }, errfunc => sub { });
}

my $reply = { node => PVE::INotify::nodename() };
while (my ($i, $line) = each @{ $request->{lines} // [] }) {
    utf8::encode($_) for @$line;
    if (dropped_by_proxmox(@$line)) {
        push @{ $reply->{dropped} }, 0 + $i;
    } elsif (refused_by_lxc(@$line)) {
        push @{ $reply->{refused} }, 0 + $i;
    }
}
$reply->{$_} = -e "/etc/$_" ? PVE::Tools::file_get_contents("/etc/$_") : "" for qw(subuid subgid);
print "\n", encode_json($reply), "\n";
