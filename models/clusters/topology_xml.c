#include <expat.h>
#include <string.h>

#include "base/map.h"
#include "base/ranks.h"
#include "models/clusters/topology.h"

// A cloud's file has only the <pci> elements. NCCL adds <gpu>, <nvlink> and <net> to those that the job can see.
typedef struct {
    NodeTopology node;
    bool rooted, foreign;
    bool may_be_roce;
    int gpu_slots, nic_slots;
    int slot_gpu, slot_pcie; // Of the latest <pci>.
    Map nets;
} Reader;

static const char *attribute(const char **attributes, const char *name) {
    for (; *attributes; attributes += 2) {
        if (strcmp(*attributes, name) == 0) {
            return attributes[1];
        }
    }
    return "";
}

// NONE if it is not a number.
static int count_of(const char **attributes, const char *name) {
    const char *text = attribute(attributes, name);
    return read_count(&text);
}

// NONE for one that is not in the table.
static int gpu_with(int capability, const char *device) {
    static const struct {
        int capability;
        const char *device, *name;
    } gpus[] = {{60, "0x15f", "P100"},   {70, "0x1db", "V100"},          {75, "0x1eb8", "T4"},
                {80, "0x20b", "A100"},   {86, "0x2235", "A40"},          {89, "0x26b9", "L40S"},
                {90, "0x2330", "H100"},  {90, "0x2335", "H200"},         {100, "0x2901", "B200"},
                {103, "0x3182", "B300"}, {120, "0x2bb", "RTX-Blackwell"}};
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        if (device ? starts_with(device, gpus[i].device) : gpus[i].capability == capability) {
            return gpu_named(gpus[i].name);
        }
    }
    return NONE;
}

static void take_slot(Reader *reader, const char **attributes) {
    const char *class = attribute(attributes, "class");
    int transfers = count_of(attributes, "link_speed"); // In GT/s: 8 for the third generation, and doubling.
    reader->slot_gpu = gpu_with(0, attribute(attributes, "device"));
    reader->slot_pcie = transfers <= 0 ? NONE : transfers < 16 ? 3 : transfers < 32 ? 4 : transfers < 64 ? 5 : 6;
    reader->nic_slots += starts_with(class, "0x02");
    if (starts_with(class, "0x03")) {
        reader->gpu_slots++;
        reader->node.gpu = reader->slot_gpu != NONE ? reader->slot_gpu : reader->node.gpu;
    }
}

static int network_of(const char *device) {
    static const struct {
        const char *prefix;
        Network network;
    } prefixes[] = {{"mlx", NETWORK_INFINIBAND}, {"ib", NETWORK_INFINIBAND}, {"roce", NETWORK_ROCE},
                    {"bnxt", NETWORK_ROCE},      {"rdmap", NETWORK_EFA},     {"efa", NETWORK_EFA},
                    {"cxi", NETWORK_SLINGSHOT},  {"eth", NETWORK_TCP},       {"en", NETWORK_TCP},
                    {"bond", NETWORK_TCP}};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (starts_with(device, prefixes[i].prefix)) {
            return (int)prefixes[i].network;
        }
    }
    return NONE;
}

// NCCL lists the bridges and tunnels of containers too, each with a nominal rate.
static bool is_virtual(const char *device) {
    static const char *const prefixes[] = {"br-", "cali", "cilium", "cni",  "docker", "flannel", "lo",
                                           "lxc", "tap",  "tun",    "veth", "virbr",  "vxlan"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        found |= starts_with(device, prefixes[i]);
    }
    return found;
}

// Only the fastest NICs count: the others serve storage and management.
static void take_net(Reader *reader, const char **attributes) {
    NodeTopology *node = &reader->node;
    const char *name = attribute(attributes, "name");
    double gbps = strtod(attribute(attributes, "speed"), NULL) / 1000;
    size_t known = reader->nets.count;
    uint64_t identity = hash_bytes(name, strlen(name)) + (uint64_t)count_of(attributes, "dev");
    if (is_virtual(name) || (size_t)map_number(&reader->nets, identity) < known ||
        !(gbps >= MAX(node->nic_gbps, 1e-3) && gbps < 1e6)) {
        return;
    }
    node->nics = gbps > node->nic_gbps ? 1 : node->nics + 1;
    node->nic_gbps = gbps;
    node->inter = network_of(name);
    reader->may_be_roce = starts_with(name, "mlx");
}

static void take_element(void *context, const char *name, const char **attributes) {
    Reader *reader = context;
    NodeTopology *node = &reader->node;
    reader->foreign |= !reader->rooted && strcmp(name, "system") != 0;
    reader->rooted = true;
    if (strcmp(name, "pci") == 0) {
        take_slot(reader, attributes);
    } else if (strcmp(name, "gpu") == 0 && node->gpus++ == 0) {
        node->gpu = reader->slot_gpu != NONE ? reader->slot_gpu : gpu_with(count_of(attributes, "sm"), NULL);
        node->guessed |= reader->slot_gpu == NONE ? KEY_BIT(KEY_GPU) : 0;
        node->pcie = reader->slot_pcie;
        node->links_known = true;
    } else if (strcmp(name, "nvlink") == 0 && node->gpus == 1 &&
               strcmp(attribute(attributes, "tclass"), "0x068001") != 0) {
        node->nvlinks = MIN(node->nvlinks + MAX(count_of(attributes, "count"), 0), WORLD_LIMIT);
        node->nvlink_peers += starts_with(attribute(attributes, "tclass"), "0x03");
    } else if (strcmp(name, "net") == 0) {
        take_net(reader, attributes);
    }
}

bool is_topology_xml(const char *text) {
    return text[strspn(text, " \t\r\n")] == '<';
}

static bool parse(const char *text, const char *file, Reader *reader, Error *error) {
    XML_Parser parser = XML_ParserCreate("UTF-8");
    const char *start = text + strspn(text, " \t\r\n");
    Site site = {.file = file};
    for (; text < start; text++) {
        site.line += *text == '\n';
    }
    XML_SetUserData(parser, reader);
    XML_SetStartElementHandler(parser, take_element);
    bool sound = XML_Parse(parser, start, (int)strlen(start), true) == XML_STATUS_OK;
    if (!sound) {
// Older releases of expat lack the successors of these two.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
        site.line += (int)XML_GetCurrentLineNumber(parser);
        site.column = (int)XML_GetCurrentColumnNumber(parser) + 1;
#pragma GCC diagnostic pop
        error_set_at(error, &site, "this is not valid XML: %s", XML_ErrorString(XML_GetErrorCode(parser)));
    }
    XML_ParserFree(parser);
    return sound;
}

bool topology_read_xml(const char *text, Cluster *cluster, Error *error) {
    Reader reader = {.node = {.gpu = NONE, .pcie = NONE, .inter = NONE}, .slot_gpu = NONE, .slot_pcie = NONE};
    NodeTopology *node = &reader.node;
    bool sound = parse(text, cluster->name, &reader, error);
    map_free(&reader.nets);
    node->gpus = MAX(node->gpus, reader.gpu_slots);
    node->nics = node->nics ? node->nics : reader.nic_slots;
    node->guessed |= reader.may_be_roce ? KEY_BIT(KEY_INTER) : 0;
    if (sound && (reader.foreign || !node->gpus)) {
        return fail(error, cluster->name, "%s; NCCL_TOPO_DUMP_FILE=topo.xml makes NCCL write the one that is needed",
                    reader.foreign ? "this XML is not NCCL's topology" : "this topology has no GPU");
    }
    if (sound) {
        topology_describe(node, cluster);
    }
    return sound;
}
