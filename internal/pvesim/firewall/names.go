package firewall

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// macroTraffic gives each macro's traffic as protocol[/destination[/source]] ports.
const macroTraffic = `
Amanda udp/10080 tcp/10080; Auth tcp/113; BGP tcp/179; BitTorrent tcp/6881:6889 udp/6881;
BitTorrent32 tcp/6881:6999 udp/6881; Ceph tcp/6789 tcp/3300 tcp/6800:7300; CVS tcp/2401;
Citrix tcp/1494 udp/1604 tcp/2598; DAAP tcp/3689 udp/3689; DCC tcp/6277; DHCPfwd udp/67:68/67:68;
DHCPv6 udp/546:547/546:547; DNS udp/53 tcp/53; Distcc tcp/3632; FTP tcp/21; Finger tcp/79;
GNUnet tcp/2086 udp/2086 tcp/1080 udp/1080; GRE 47; Git tcp/9418; HKP tcp/11371; HTTP tcp/80; HTTPS tcp/443;
ICPV2 udp/3130; ICQ tcp/5190; IMAP tcp/143; IMAPS tcp/993; IPIP 94; IPsec udp/500/500 50; IPsecah udp/500/500 51;
IPsecnat udp/500 udp/4500 50; IRC tcp/6667; Jetdirect tcp/9100; L2TP udp/1701; LDAP tcp/389; LDAPS tcp/636;
MSNP tcp/1863; MSSQL tcp/1433; Mail tcp/25 tcp/465 tcp/587; MDNS udp/5353; Munin tcp/4949; MySQL tcp/3306;
NeighborDiscovery icmpv6/router-solicitation icmpv6/router-advertisement; NNTP tcp/119; NNTPS tcp/563; NTP udp/123;
OSPF 89; OpenVPN udp/1194; PCA udp/5632 tcp/5631; PMG tcp/8006; POP3 tcp/110; POP3S tcp/995; PPtP 47 tcp/1723;
Ping icmp/echo-request; PostgreSQL tcp/5432; Printer tcp/515; RDP tcp/3389; RIP udp/520; RNDC tcp/953;
Razor tcp/2703; Rdate tcp/37; Rsync tcp/873; SANE tcp/6566; SMB udp/135,445 udp/137:139 udp/1024:65535/137 tcp/135,139,445;
SMBswat tcp/901; SMTP tcp/25; SMTPS tcp/465; SNMP udp/161:162 tcp/161; SPAMD tcp/783; SSH tcp/22; SVN tcp/3690;
SixXS tcp/3874 udp/3740 41 udp/5072,8374; SPICEproxy tcp/3128; Squid tcp/3128; Submission tcp/587;
Syslog udp/514 tcp/514; TFTP udp/69; Telnet tcp/23; Telnets tcp/992; Time tcp/37; Trcrt udp/33434:33524 icmp/echo-request;
VNC tcp/5900:5999; VNCL tcp/5500; Web tcp/80 tcp/443; Webcache tcp/8080; Webmin tcp/10000; Whois tcp/43`

type macro struct {
	name    string
	traffic []string
}

// trafficFor returns what the macro stands for in a rule that is limited to an IP version, or with 0 to none.
func (m macro) trafficFor(version int) []string {
	switch {
	case version == 4 && (m.name == "DHCPv6" || m.name == "NeighborDiscovery"):
		return nil
	case version == 6:
		return strings.Fields(strings.ReplaceAll(strings.Join(m.traffic, " "), "icmp/", "icmpv6/"))
	}
	return m.traffic
}

// macros is keyed by the name in lower case.
var macros = sync.OnceValue(func() map[string]macro {
	all := map[string]macro{}
	for entry := range strings.SplitSeq(macroTraffic, ";") {
		fields := strings.Fields(entry)
		all[strings.ToLower(fields[0])] = macro{fields[0], fields[1:]}
	}
	return all
})

type words []string

func (w words) has(word string) bool { return slices.Contains(w, word) }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

var (
	logLevels         = strings.Fields("emerg alert crit err warning notice info debug nolog")
	conntrackHelpers  = words(strings.Fields("amanda ftp irc netbios-ns pptp sane sip snmp tftp"))
	protocolsWithPort = words(strings.Fields("tcp 6 udp 17 dccp 33 sctp 132 udplite 136"))

	// protocols and services stand for a node's /etc/protocols and /etc/services.
	// The services are the well-known ones only.
	protocols = words(strings.Fields(`ip 0 hopopt icmp 1 igmp 2 ggp 3 ipencap 4 st 5 tcp 6 egp 8 igp 9 pup 12 udp 17 hmp 20
		xns-idp 22 rdp 27 iso-tp4 29 dccp 33 xtp 36 ddp 37 idpr-cmtp 38 ipv6 41 ipv6-route 43 ipv6-frag 44 idrp 45 rsvp 46
		gre 47 esp 50 ah 51 skip 57 ipv6-icmp icmpv6 58 ipv6-nonxt 59 ipv6-opts 60 rspf 73 vmtp 81 eigrp 88 ospf 89 ax.25 93
		ipip 94 etherip 97 encap 98 pim 103 ipcomp 108 vrrp 112 l2tp 115 isis 124 sctp 132 fc 133 mobility-header 135
		udplite 136 mpls-in-ip 137 manet 138 hip 139 shim6 140 wesp 141 rohc 142 ethernet 143`))
	services = words(strings.Fields(`echo discard daytime ftp-data ftp ssh telnet smtp time whois domain bootps bootpc tftp finger
		http kerberos pop3 sunrpc auth nntp ntp netbios-ns netbios-dgm netbios-ssn imap2 snmp snmp-trap bgp ldap https
		microsoft-ds submissions isakmp syslog printer dhcpv6-client dhcpv6-server rtsp submission ipp ldaps domain-s rsync
		ftps imaps pop3s socks openvpn ms-sql-s l2f radius nfs iscsi-target mysql ms-wbt-server svn ipsec-nat-t sip
		xmpp-client xmpp-server mdns postgresql amqp x11 redis http-alt puppet git webmin zabbix-agent zabbix-trapper`))

	icmpTypes = words(strings.Fields(`any echo-reply echo-request destination-unreachable network-unreachable host-unreachable
		protocol-unreachable port-unreachable fragmentation-needed source-route-failed network-unknown host-unknown
		network-prohibited host-prohibited TOS-network-unreachable TOS-host-unreachable communication-prohibited
		host-precedence-violation precedence-cutoff source-quench redirect network-redirect host-redirect TOS-network-redirect
		TOS-host-redirect router-advertisement router-solicitation time-exceeded ttl-zero-during-transit
		ttl-zero-during-reassembly parameter-problem ip-header-bad required-option-missing timestamp-request timestamp-reply
		address-mask-request address-mask-reply`))
	icmpv6Types = words(strings.Fields(`echo-reply echo-request destination-unreachable no-route communication-prohibited
		beyond-scope address-unreachable port-unreachable failed-policy reject-route packet-too-big time-exceeded
		ttl-zero-during-transit ttl-zero-during-reassembly parameter-problem bad-header unknown-header-type unknown-option
		router-solicitation router-advertisement neighbor-solicitation neighbour-solicitation neighbor-advertisement
		neighbour-advertisement redirect`))
)
