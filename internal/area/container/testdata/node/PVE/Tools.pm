# A stand-in for what the provider's programs call.
package PVE::Tools;
sub assert_if_modified { die "file changed by other user\n" if $_[0] ne $_[1] }
sub file_get_contents { open(my $in, "<", $_[0]) or die "$!\n"; local $/; scalar <$in> }
sub file_set_contents { open(my $out, ">", $_[0]) or die "$!\n"; print $out $_[1]; close $out }
sub run_command { system(@{ $_[0] }) }
1;
