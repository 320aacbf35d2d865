#include "models/clusters/hardware.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/map.h"
#include "base/text.h"

// A name matches the last row whose words it has, so "A100-PCIe" stands after "A100".
static const GpuModel GPUS[] = {
    [GPU_UNKNOWN] = {"unknown", GENERATION_AMPERE, "nvlink3-switch", 8, 1},
    [GPU_NONE] = {"cpu", GENERATION_AMPERE, "pcie4", 1, 1},
    {"P100", GENERATION_VOLTA, "nvlink1-direct", 4, 1},
    {"V100", GENERATION_VOLTA, "nvlink2-direct", 8, 1},
    {"V100-PCIe", GENERATION_VOLTA, "pcie3", 4, 1},
    {"T4", GENERATION_VOLTA, "pcie3", 4, 1},
    {"RTX", GENERATION_AMPERE, "pcie4", 8, 1},
    {"RTX-Blackwell", GENERATION_BLACKWELL, "pcie5", 8, 1},
    {"A10", GENERATION_AMPERE, "pcie4", 8, 1},
    {"A10G", GENERATION_AMPERE, "pcie4", 8, 1},
    {"A30", GENERATION_AMPERE, "pcie4", 8, 1},
    {"A40", GENERATION_AMPERE, "pcie4", 8, 1},
    {"L4", GENERATION_AMPERE, "pcie4", 8, 1},
    {"L20", GENERATION_AMPERE, "pcie4", 8, 1},
    {"L40", GENERATION_AMPERE, "pcie4", 8, 1},
    {"L40S", GENERATION_AMPERE, "pcie4", 8, 1},
    {"A100", GENERATION_AMPERE, "nvlink3-switch", 8, 1},
    {"A100-PCIe", GENERATION_AMPERE, "pcie4", 8, 1},
    {"A800", GENERATION_AMPERE, "nvlink3-switch", 8, 8.0 / 12},
    {"H20", GENERATION_HOPPER, "nvlink4-switch", 8, 1},
    {"H100", GENERATION_HOPPER, "nvlink4-switch", 8, 1},
    {"H100-PCIe", GENERATION_HOPPER, "pcie5", 8, 1},
    {"H100-NVL", GENERATION_HOPPER, "pcie5", 8, 1},
    {"H200", GENERATION_HOPPER, "nvlink4-switch", 8, 1},
    {"H800", GENERATION_HOPPER, "nvlink4-switch", 8, 8.0 / 18},
    {"GH200", GENERATION_HOPPER, "nvlink4-direct", 4, 1},
    {"B100", GENERATION_BLACKWELL, "nvlink5-switch", 8, 1},
    {"B200", GENERATION_BLACKWELL, "nvlink5-switch", 8, 1},
    {"B300", GENERATION_BLACKWELL, "nvlink5-switch", 8, 1},
    {"GB200", GENERATION_BLACKWELL, "nvlink5-switch", 4, 1},
    {"GB300", GENERATION_BLACKWELL, "nvlink5-switch", 4, 1},
};

static const LinkKind LINKS[] = {
    {"nvlink1-direct", WIRING_DIRECT, 640, GENERATION_VOLTA},
    {"nvlink2-direct", WIRING_DIRECT, 1200, GENERATION_VOLTA},
    {"nvlink2-switch", WIRING_SWITCH, 1200, GENERATION_VOLTA},
    {"nvlink3-direct", WIRING_DIRECT, 2400, GENERATION_AMPERE},
    {"nvlink3-switch", WIRING_SWITCH, 2400, GENERATION_AMPERE},
    {"nvlink4-direct", WIRING_DIRECT, 3600, GENERATION_HOPPER},
    {"nvlink4-switch", WIRING_SWITCH, 3600, GENERATION_HOPPER},
    {"nvlink5-direct", WIRING_DIRECT, 7200, GENERATION_BLACKWELL},
    {"nvlink5-switch", WIRING_SWITCH, 7200, GENERATION_BLACKWELL},
    {"pcie3", WIRING_PCIE, 126, GENERATION_VOLTA},
    {"pcie4", WIRING_PCIE, 252, GENERATION_AMPERE},
    {"pcie5", WIRING_PCIE, 504, GENERATION_HOPPER},
    {"pcie6", WIRING_PCIE, 968, GENERATION_BLACKWELL},
};

static const char *const NETWORK_NAMES[NETWORKS + 1] = {"infiniband", "roce", "slingshot", "efa", "tcpxo", "tcp"};

const GpuModel *gpu_model(int gpu) {
    return &GPUS[gpu];
}

const LinkKind *link_kind(int link) {
    return &LINKS[link];
}

const char *gpu_name(int gpu) {
    return gpu < (int)COUNT_OF(GPUS) ? GPUS[gpu].name : NULL;
}

const char *link_name(int link) {
    return link < (int)COUNT_OF(LINKS) ? LINKS[link].name : NULL;
}

const char *network_name(int network) {
    return NETWORK_NAMES[network];
}

// A word of letters alone may run on into digits, as in "RTX4090".
static bool has_word(const char *name, const char *word, size_t length) {
    for (const char *at = name; *at; at++) {
        if ((at == name || !isalnum((unsigned char)at[-1])) && strncasecmp(at, word, length) == 0 &&
            (!isalnum((unsigned char)at[length]) || (is_digit(at[length]) && strcspn(word, "0123456789") >= length))) {
            return true;
        }
    }
    return false;
}

static int last_match(const char *name, const char *(*known)(int)) {
    int found = NONE;
    for (int i = 0; known(i); i++) {
        const char *dash = strchr(known(i), '-');
        bool first = has_word(name, known(i), strcspn(known(i), "-"));
        found = first && (!dash || has_word(name, dash + 1, strlen(dash + 1))) ? i : found;
    }
    return found;
}

int gpu_named(const char *name) {
    return last_match(name, gpu_name);
}

int link_named(const char *name) {
    return last_match(name, link_name);
}

int network_named(const char *name) {
    static const struct {
        const char *word;
        Network network;
    } aliases[] = {{"ib", NETWORK_INFINIBAND}, {"rocev", NETWORK_ROCE}, {"tcpx", NETWORK_TCPXO},
                   {"ethernet", NETWORK_TCP},  {"socket", NETWORK_TCP}, {"sockets", NETWORK_TCP}};
    for (int network = 0; network < NETWORKS; network++) {
        if (has_word(name, NETWORK_NAMES[network], strlen(NETWORK_NAMES[network]))) {
            return network;
        }
    }
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (has_word(name, aliases[i].word, strlen(aliases[i].word))) {
            return (int)aliases[i].network;
        }
    }
    return NONE;
}
