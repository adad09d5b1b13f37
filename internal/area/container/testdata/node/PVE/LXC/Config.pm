# A stand-in for what the provider's programs call. A container's file is in the home folder, and holds its own digest.
package PVE::LXC::Config;
use PVE::Tools;

our $locked;
sub path { $locked or die "the lock is not held\n"; "$ENV{HOME}/$_[0].conf" }
sub lock_config { local $locked = 1; $_[2]->() }
sub check_lock { die "CT is locked ($_[1]{lock})\n" if $_[1]{lock} }
sub load_config { parse_pct_config("", PVE::Tools::file_get_contents(path($_[1]))) }
sub write_config { PVE::Tools::file_set_contents(path($_[1]), join "", map { "$_->[0]: $_->[1]\n" } @{ $_[2]{lxc} }) }

sub parse_pct_config {
    my %config;
    for (split /\n/, $_[1]) {
        my ($key, $value) = split /: /, $_, 2;
        if ($key !~ /^lxc\./) { $config{$key} = $value }
        elsif ($key ne "lxc.unknown") { push @{ $config{lxc} }, [$key, $value] }
    }
    return \%config;
}
1;
