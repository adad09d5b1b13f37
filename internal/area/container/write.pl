# Replaces the id map of a container, its other raw lines, or both, with the lock and the checks of any edit.
use strict;
use warnings;
use JSON::PP;
use PVE::LXC::Config;
use PVE::Tools;

my $request = decode_json(do { local $/; <STDIN> });
my ($id, $groups) = @$request{qw(id groups)};

for my $line (map { @$_ } values %$groups) {
    utf8::encode($_) for @$line;
    die "refusing text that is not one lxc line\n" if "$line->[0]: $line->[1]" !~ /\Alxc\.[^\n\r\0]+\z/;
}

# Proxmox warns of each old key that it reads, which would hide the cause of a failure.
$SIG{__WARN__} = sub { };
PVE::LXC::Config->lock_config($id, sub {
    my $config = PVE::LXC::Config->load_config($id);
    PVE::LXC::Config->check_lock($config);
    PVE::Tools::assert_if_modified($request->{digest}, $config->{digest});
    my @kept = grep { !$groups->{ $_->[0] eq "lxc.idmap" ? "lxc.idmap" : "lxc" } } @{ $config->{lxc} // [] };
    $config->{lxc} = [@kept, map { @{ $groups->{$_} } } sort keys %$groups];
    PVE::LXC::Config->write_config($id, $config);
});
print "\n{}\n";
