/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks this host's kernel and interfaces. */
#include <errno.h>
#include <linux/ethtool.h>
#include <stdlib.h>
#include <string.h>

#include "datapath/select.h"
#include "datapath/udp.h"
#include "device/device.h"
#include "tool/doctor/doctor.h"
#include "util/addr.h"
#include "util/log.h"
#include "util/plugin.h"

#define BUFFER_WANTED (4L << 20)
#define JUMBO_PAYLOAD 4096
#define NAME_SIZE 64

struct host {
	struct mroce_doctor *doctor;
	struct mroce_netif *netifs;
	int count;
};

/* The latest warning of the layers below. */
static char warning[MROCE_REASON_SIZE];

static void keep_warning(enum metaroce_log_level level, const char *text)
{
	(void)level;
	snprintf(warning, sizeof(warning), "%s", text);
}

/* -1 if it cannot be read. */
static long read_sysctl(const char *directory, const char *name)
{
	char text[128];
	long value = -1;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/sys/net/%s/%s", directory, name);
	file = fopen(text, "re");
	if (file && fgets(text, sizeof(text), file))
		value = strtol(text, NULL, 10);
	if (file)
		fclose(file);
	return value;
}

static void check_buffer(struct mroce_doctor *doctor, const char *name, const char *effect)
{
	long size = read_sysctl("core", name);
	char remedy[64];

	snprintf(remedy, sizeof(remedy), "sysctl -w net.core.%s=16777216", name);
	if (size < 0)
		mroce_doctor_say(doctor, MROCE_VERDICT_WARN, "buffers",
				 "check it outside the container",
				 "net.core.%s cannot be read here", name);
	else if (size < BUFFER_WANTED)
		mroce_doctor_say(doctor, MROCE_VERDICT_WARN, "buffers", remedy,
				 "net.core.%s is %ld, which %s", name, size, effect);
	else
		mroce_doctor_say(doctor, MROCE_VERDICT_OK, "buffers", NULL, "net.core.%s is %ld",
				 name, size);
}

static void check_link(struct mroce_doctor *doctor, const struct mroce_netif *netif)
{
	uint32_t payload = mroce_device_mtu(netif, 1, 0);
	const char *name = netif->port.name;
	char remedy[128];

	snprintf(remedy, sizeof(remedy),
		 netif->up ? "check the cable and switch port of %s" : "ip link set %s up", name);
	if (!netif->running) {
		mroce_doctor_say(doctor, MROCE_VERDICT_FAIL, "link", remedy, "%s %s", name,
				 netif->up ? "has no carrier" : "is down");
		return;
	}
	snprintf(remedy, sizeof(remedy),
		 "if the switches carry jumbo frames: ip link set %s mtu 9000, on every host",
		 name);
	if (!payload)
		mroce_doctor_say(doctor, MROCE_VERDICT_FAIL, "link", remedy,
				 "%s has MTU %u, too small for any packet", name,
				 netif->port.link_mtu);
	else
		mroce_doctor_say(doctor,
				 payload < JUMBO_PAYLOAD ? MROCE_VERDICT_WARN : MROCE_VERDICT_OK,
				 "link", payload < JUMBO_PAYLOAD ? remedy : NULL,
				 "%s is up, with MTU %u: %u bytes of payload a packet", name,
				 netif->port.link_mtu, payload);
}

static void check_offloads(struct mroce_doctor *doctor, const struct mroce_netif *netif)
{
	static const struct {
		uint32_t command;
		const char *flag;
	} features[] = {{ETHTOOL_GTXCSUM, "tx"}, {ETHTOOL_GSG, "sg"}, {ETHTOOL_GGRO, "gro"}};
	struct mroce_udp_support support = {0};
	const char *name = netif->port.name;
	char missing[32] = "";
	char remedy[96];

	if (mroce_udp_probe(mroce_ip_is_v4(netif->port.ip), &support) || !support.gso ||
	    !support.gro) {
		mroce_doctor_say(
			doctor, MROCE_VERDICT_WARN, "offloads", "run Linux 5.0 or later",
			"the kernel lacks UDP GSO or GRO, so each packet costs a system call");
		return;
	}
	snprintf(remedy, sizeof(remedy), "ethtool -K %s", name);
	for (size_t i = 0; i < MROCE_COUNT(features); i++) {
		struct ethtool_value value = {.cmd = features[i].command};

		if (!mroce_netif_ethtool(name, &value) && value.data)
			continue;
		snprintf(missing + strlen(missing), sizeof(missing) - strlen(missing), " %s",
			 features[i].flag);
		snprintf(remedy + strlen(remedy), sizeof(remedy) - strlen(remedy), " %s on",
			 features[i].flag);
	}
	if (missing[0])
		mroce_doctor_say(doctor, MROCE_VERDICT_WARN, "offloads", remedy,
				 "%s has these switched off:%s", name, missing);
	else
		mroce_doctor_say(doctor, MROCE_VERDICT_OK, "offloads", NULL,
				 "%s has checksums, scatter-gather, GSO and GRO", name);
}

/* The kernel takes the greater of the interface's value and that of all. */
static long read_ipv4_conf(const char *interface, const char *name)
{
	long all = read_sysctl("ipv4/conf/all", name);
	char directory[NAME_SIZE];
	long own;

	snprintf(directory, sizeof(directory), "ipv4/conf/%s", interface);
	own = read_sysctl(directory, name);
	return MROCE_MAX(all, own);
}

/* By default any interface answers ARP for any address, and the planes' traffic gets mixed. */
static void check_subnet(const struct host *host, const struct mroce_netif *netif)
{
	const char *name = netif->port.name;

	for (const struct mroce_netif *other = host->netifs; other < host->netifs + host->count;
	     other++) {
		if (other->port.ifindex == netif->port.ifindex || other->loopback ||
		    netif->loopback || !mroce_ip_is_v4(netif->port.ip) ||
		    !mroce_ip_same_subnet(netif->port.ip, other->port.ip, netif->prefix_bits))
			continue;
		if (read_ipv4_conf(name, "arp_ignore") < 1 ||
		    read_ipv4_conf(name, "rp_filter") == 1)
			mroce_doctor_say(
				host->doctor, MROCE_VERDICT_WARN, "subnet",
				"sysctl -w net.ipv4.conf.all.{arp_ignore=1,arp_announce=2,"
				"rp_filter=2}",
				"%s shares its subnet with %s, so its packets may arrive on "
				"the wrong one or be filtered",
				name, other->port.name);
		return;
	}
}

/* Opens the datapath as a domain would, and listens as an endpoint would. */
static void check_datapath(struct mroce_doctor *doctor, const struct metaroce_port *ports,
			   uint32_t count, const char *names)
{
	const struct mroce_settings *settings = &doctor->settings;
	uint32_t sources = settings->source_ports ? settings->source_ports : (count > 8 ? 32 : 64);
	struct metaroce_datapath_attr attr = {ports, count, sources, keep_warning};
	struct metaroce_datapath_caps caps = {0};
	const struct metaroce_datapath_ops *ops;
	void *datapath;
	void *library;
	int error;

	warning[0] = '\0';
	error = mroce_datapath_select(settings->datapath, &ops, &library);
	if (!error)
		error = ops->open(&attr, &caps, &datapath);
	if (error) {
		mroce_doctor_say(doctor, MROCE_VERDICT_FAIL, "datapath",
				 "see metaroce_datapath(7) for what each datapath needs",
				 "it cannot open on %s: %s", names,
				 warning[0] ? warning : strerror(-error));
		mroce_plugin_close(library);
		return;
	}
	mroce_doctor_say(doctor, MROCE_VERDICT_OK, "datapath", NULL,
			 "%s opens on %s with %u source ports; %s", ops->name, names,
			 caps.entropy_count, caps.description);
	error = settings->port ? ops->listen(datapath, (uint16_t)settings->port) : 0;
	if (error)
		mroce_doctor_say(doctor, MROCE_VERDICT_FAIL, "ports",
				 "unset FI_METAROCE_PORT, or give each endpoint its own",
				 "cannot listen on UDP port %u of %s: %s", settings->port, names,
				 strerror(-error));
	ops->close(datapath);
	mroce_plugin_close(library);
}

static const struct mroce_netif *find_netif(const struct host *host, const char *name)
{
	uint32_t version = host->doctor->settings.ip_version;

	for (const struct mroce_netif *netif = host->netifs; netif < host->netifs + host->count;
	     netif++) {
		if (!strcmp(netif->port.name, name) &&
		    (version == MROCE_IP_ANY ||
		     (version == MROCE_IP_V4) == mroce_ip_is_v4(netif->port.ip)))
			return netif;
	}
	return NULL;
}

/* names lists the interfaces of one device. */
static void check_device(const struct host *host, const char *names)
{
	struct metaroce_port ports[METAROCE_MAX_PORTS];
	char name[NAME_SIZE];
	uint32_t count = 0;

	for (const char *rest = names; mroce_next_item(&rest, name, sizeof(name));) {
		const struct mroce_netif *netif = find_netif(host, name);

		if (!netif) {
			mroce_doctor_say(
				host->doctor, MROCE_VERDICT_FAIL, "link",
				"compare FI_METAROCE_IFACE and FI_METAROCE_PLANES with ip address",
				"%s is no interface, or has no address to use", name);
			continue;
		}
		check_link(host->doctor, netif);
		check_offloads(host->doctor, netif);
		check_subnet(host, netif);
		if (count < METAROCE_MAX_PORTS)
			ports[count++] = netif->port;
	}
	if (count)
		check_datapath(host->doctor, ports, count, names);
}

/* Those that are offered by default; loopback only if there is no other. */
static void check_default_devices(const struct host *host)
{
	unsigned int checked = 0;

	for (const struct mroce_netif *netif = host->netifs; netif < host->netifs + host->count;
	     netif++) {
		if (netif->running && find_netif(host, netif->port.name) == netif &&
		    !(netif->loopback && checked)) {
			check_device(host, netif->port.name);
			checked++;
		}
	}
	if (!checked)
		mroce_doctor_say(host->doctor, MROCE_VERDICT_FAIL, "link",
				 "bring an interface up, and give it an address",
				 "no interface is up with an address");
}

void mroce_doctor_check_host(struct mroce_doctor *doctor)
{
	const struct mroce_settings *settings = &doctor->settings;
	struct host host = {.doctor = doctor};
	char name[NAME_SIZE];

	check_buffer(doctor, "rmem_max", "limits what peers may have in flight");
	check_buffer(doctor, "wmem_max", "can drop a fast sender's packets");
	mroce_log_set_sink(keep_warning, METAROCE_LOG_WARN);
	host.count = mroce_netif_list(&host.netifs);
	if (host.count < 0) {
		mroce_doctor_say(doctor, MROCE_VERDICT_FAIL, "link", "allow netlink sockets",
				 "cannot list the interfaces: %s", strerror(-host.count));
		return;
	}
	check_device(&host, settings->planes);
	for (const char *rest = settings->iface; mroce_next_item(&rest, name, sizeof(name));)
		check_device(&host, name);
	if (!settings->planes[0] && !settings->iface[0])
		check_default_devices(&host);
	free(host.netifs);
}
