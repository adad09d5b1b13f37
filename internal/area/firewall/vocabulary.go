package firewall

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
)

// The names that a node knows. The API lists none of them, except the bare names of the macros.
var (
	// services and protocols are those of Debian's /etc/services and /etc/protocols. Proxmox ignores the aliases there.
	services = strings.Fields(`
		acr-nema afpovertcp afs3-bos afs3-callback afs3-fileserver afs3-kaserver afs3-prserver afs3-rmtsys afs3-update afs3-vlserver
		afs3-volser amanda amandaidx amidxtape amqp amqps asf-rmcp asp auth babel bacula-dir bacula-fd bacula-sd bbs bgp bgpd biff binkp
		bootpc bootps canna cfengine chargen cisco-sccp clc-build-daemon clearcase cmip-agent cmip-man coap coaps codaauth2 codasrv
		codasrv-se csync2 cvspserver daap datametrics daytime db-lsp dcap dhcpv6-client dhcpv6-server dicom dict dircproxy discard distcc
		domain domain-s echo epmap epmd exec f5-globalsite f5-iquery fax fido finger font-service freeciv fsp ftp ftp-data ftps ftps-data
		gdomap gds-db git gnunet gnutella-rtr gnutella-svc gopher gpsd gris groupwise gsidcap gsiftp gsigatekeeper hkp http http-alt https
		hylafax iax icpv2 imap2 imaps ingreslock ipp iprop ipsec-nat-t ipx ircd ircs-u isakmp iscsi-target isisd isns iso-tsap kamanda
		kerberos kerberos-adm kerberos-master kerberos4 kermit klogin kpasswd krb-prop kshell l2f ldap ldaps ldp login lotusnote mailq
		mdns microsoft-ds moira-db moira-update moira-ureg mon ms-sql-m ms-sql-s ms-wbt-server mtn munin mysql mysql-proxy nbd netbios-dgm
		netbios-ns netbios-ssn netstat nfs nntp nntps nqs nrpe nsca ntalk ntp ntske nut omniorb openvpn ospf6d ospfapi ospfd passwd-server
		pawserv pop3 pop3s poppassd postgresql predict printer proofd ptp-event ptp-general puppet qmqp qmtp qotd radius radius-acct
		radmin-port redis remctl ripd ripngd rmiregistry rmtcfg rootd route rpc2portmap rplay rsync rtcm-sc104 rtsp sa-msg-port saft
		sane-port sge-execd sge-qmaster sgi-cad sgi-cmsd sgi-crsd sgi-gcd shell sieve silc sip sip-tls skkserv smtp smux snmp snmp-trap
		snpp socks spamd ssh submission submissions sunrpc supfiledbg supfilesrv suucp svn svrloc syslog syslog-tls sysrqd systat tacacs
		talk tcpmux telnet telnets tfido tftp time tinc tproxy uucp venus venus-se webmin who whois wnn6 x11 x11-1 x11-2 x11-3 x11-4 x11-5
		x11-6 x11-7 xdmcp xinetd xmms2 xmpp-client xmpp-server xtel xtelw z3950 zabbix-agent zabbix-trapper zebra zebrasrv zephyr-clt
		zephyr-hm zephyr-srv zope zope-ftp zserv`)
	protocols = strings.Fields(`
		ah ax.25 dccp ddp egp eigrp encap esp etherip ethernet fc ggp gre hip hmp hopopt icmp icmpv6 idpr-cmtp idrp igmp igp ip ipcomp
		ipencap ipip ipv6 ipv6-frag ipv6-icmp ipv6-nonxt ipv6-opts ipv6-route isis iso-tp4 l2tp manet mobility-header mpls-in-ip mptcp
		ospf pim pup rdp rohc rspf rsvp sctp shim6 skip st tcp udp udplite vmtp vrrp wesp xns-idp xtp 0 1 2 3 4 5 6 8 9 12 17 20 22 27 29
		33 36 37 38 41 43 44 45 46 47 50 51 57 58 59 60 73 81 88 89 93 94 97 98 103 108 112 115 124 132 133 135 136 137 138 139 140 141
		142 143 262`)
	protocolsWithPorts = []string{"tcp", "6", "udp", "17", "dccp", "33", "sctp", "132", "udplite", "136"}

	sharedICMPTypes = strings.Fields(`
		communication-prohibited destination-unreachable echo-reply echo-request parameter-problem port-unreachable redirect
		router-advertisement router-solicitation time-exceeded ttl-zero-during-reassembly ttl-zero-during-transit`)
	icmpTypes = map[option.IPVersion][]string{
		option.IPv4: slices.Concat(sharedICMPTypes, strings.Fields(`
		address-mask-reply address-mask-request any fragmentation-needed host-precedence-violation host-prohibited host-redirect
		host-unknown host-unreachable ip-header-bad network-prohibited network-redirect network-unknown network-unreachable
		precedence-cutoff protocol-unreachable required-option-missing source-quench source-route-failed timestamp-reply timestamp-request
		TOS-host-redirect TOS-host-unreachable TOS-network-redirect TOS-network-unreachable`)),
		option.IPv6: slices.Concat(sharedICMPTypes, strings.Fields(`
		address-unreachable bad-header beyond-scope failed-policy neighbor-advertisement neighbor-solicitation neighbour-advertisement
		neighbour-solicitation no-route packet-too-big reject-route unknown-header-type unknown-option`)),
	}
	allICMPTypes  = slices.Concat(icmpTypes[option.IPv4], icmpTypes[option.IPv6])
	icmpProtocols = map[string]option.IPVersion{"icmp": option.IPv4, "icmpv6": option.IPv6, "ipv6-icmp": option.IPv6}

	// macroValues has, for each macro, the protocol, destination port and source port that it sets. A "*" stands for several.
	macroValues = strings.Fields(`
		amanda=* auth=tcp/113 bgp=tcp/179 bittorrent=* bittorrent32=* ceph=tcp/* citrix=* cvs=tcp/2401 daap=* dcc=tcp/6277
		dhcpfwd=udp/67:68/67:68 dhcpv6=udp/546:547/546:547 distcc=tcp/3632 dns=* finger=tcp/79 ftp=tcp/21 git=tcp/9418 gnunet=* gre=47
		hkp=tcp/11371 http=tcp/80 https=tcp/443 icpv2=udp/3130 icq=tcp/5190 imap=tcp/143 imaps=tcp/993 ipip=94 ipsec=* ipsecah=*
		ipsecnat=* irc=tcp/6667 jetdirect=tcp/9100 l2tp=udp/1701 ldap=tcp/389 ldaps=tcp/636 mail=tcp/* mdns=udp/5353 msnp=tcp/1863
		mssql=tcp/1433 munin=tcp/4949 mysql=tcp/3306 neighbordiscovery=icmpv6/* nntp=tcp/119 nntps=tcp/563 ntp=udp/123 openvpn=udp/1194
		ospf=89 pca=* ping=icmp/echo-request pmg=tcp/8006 pop3=tcp/110 pop3s=tcp/995 postgresql=tcp/5432 pptp=* printer=tcp/515
		razor=tcp/2703 rdate=tcp/37 rdp=tcp/3389 rip=udp/520 rndc=tcp/953 rsync=tcp/873 sane=tcp/6566 sixxs=* smb=* smbswat=tcp/901
		smtp=tcp/25 smtps=tcp/465 snmp=* spamd=tcp/783 spiceproxy=tcp/3128 squid=tcp/3128 ssh=tcp/22 submission=tcp/587 svn=tcp/3690
		syslog=* telnet=tcp/23 telnets=tcp/992 tftp=udp/69 time=tcp/37 trcrt=* vnc=tcp/5900:5999 vncl=tcp/5500 web=tcp/* webcache=tcp/8080
		webmin=tcp/10000 whois=tcp/43`)
	ipv6Macros = []string{"dhcpv6", "neighbordiscovery"}
)

// setByMacro returns a macro's part of macroValues. It is nil for one that is newer than that list.
func setByMacro(name string, version option.IPVersion) []string {
	if name == "ping" && version == option.IPv6 {
		return []string{"icmpv6", "echo-request"}
	}
	for _, entry := range macroValues {
		if values, found := strings.CutPrefix(entry, name+"="); found {
			return strings.Split(values, "/")
		}
	}
	return nil
}
