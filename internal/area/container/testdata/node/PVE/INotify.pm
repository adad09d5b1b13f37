# A stand-in for what the provider's programs call.
package PVE::INotify;
sub nodename { "pve" }
1;
