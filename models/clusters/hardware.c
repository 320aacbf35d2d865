#include "models/clusters/hardware.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/map.h"
#include "base/text.h"

// A name matches the last row whose words it has, so "A100-PCIe" stands after "A100".
static const GpuModel GPUS[] = {
    [GPU_UNKNOWN] = {"unknown", "nvlink3-switch", GENERATION_AMPERE, 8, 1},
    [GPU_NONE] = {"cpu", "pcie4", GENERATION_AMPERE, 1, 1},
    {"P100", "nvlink1-direct", GENERATION_VOLTA, 4, 1},
    {"V100", "nvlink2-direct", GENERATION_VOLTA, 8, 1},
    {"V100-PCIe", "pcie3", GENERATION_VOLTA, 4, 1},
    {"T4", "pcie3", GENERATION_VOLTA, 4, 1},
    {"RTX", "pcie4", GENERATION_AMPERE, 8, 1},
    {"RTX-Blackwell", "pcie5", GENERATION_BLACKWELL, 8, 1},
    {"A10", "pcie4", GENERATION_AMPERE, 8, 1},
    {"A10G", "pcie4", GENERATION_AMPERE, 8, 1},
    {"A30", "pcie4", GENERATION_AMPERE, 8, 1},
    {"A40", "pcie4", GENERATION_AMPERE, 8, 1},
    {"L4", "pcie4", GENERATION_AMPERE, 8, 1},
    {"L20", "pcie4", GENERATION_AMPERE, 8, 1},
    {"L40", "pcie4", GENERATION_AMPERE, 8, 1},
    {"L40S", "pcie4", GENERATION_AMPERE, 8, 1},
    {"A100", "nvlink3-switch", GENERATION_AMPERE, 8, 1},
    {"A100-PCIe", "pcie4", GENERATION_AMPERE, 8, 1},
    {"A800", "nvlink3-switch", GENERATION_AMPERE, 8, 8.0 / 12},
    {"H20", "nvlink4-switch", GENERATION_HOPPER, 8, 1},
    {"H100", "nvlink4-switch", GENERATION_HOPPER, 8, 1},
    {"H100-PCIe", "pcie5", GENERATION_HOPPER, 8, 1},
    {"H100-NVL", "pcie5", GENERATION_HOPPER, 8, 1},
    {"H200", "nvlink4-switch", GENERATION_HOPPER, 8, 1},
    {"H800", "nvlink4-switch", GENERATION_HOPPER, 8, 8.0 / 18},
    {"GH200", "nvlink4-direct", GENERATION_HOPPER, 4, 1},
    {"B100", "nvlink5-switch", GENERATION_BLACKWELL, 8, 1},
    {"B200", "nvlink5-switch", GENERATION_BLACKWELL, 8, 1},
    {"B300", "nvlink5-switch", GENERATION_BLACKWELL, 8, 1},
    {"GB200", "nvlink5-switch", GENERATION_BLACKWELL, 4, 1},
    {"GB300", "nvlink5-switch", GENERATION_BLACKWELL, 4, 1},
};

static const LinkKind LINKS[] = {
    {"nvlink1-direct", WIRING_DIRECT, GENERATION_VOLTA, 640},
    {"nvlink2-direct", WIRING_DIRECT, GENERATION_VOLTA, 1200},
    {"nvlink2-switch", WIRING_SWITCH, GENERATION_VOLTA, 1200},
    {"nvlink3-direct", WIRING_DIRECT, GENERATION_AMPERE, 2400},
    {"nvlink3-switch", WIRING_SWITCH, GENERATION_AMPERE, 2400},
    {"nvlink4-direct", WIRING_DIRECT, GENERATION_HOPPER, 3600},
    {"nvlink4-switch", WIRING_SWITCH, GENERATION_HOPPER, 3600},
    {"nvlink5-direct", WIRING_DIRECT, GENERATION_BLACKWELL, 7200},
    {"nvlink5-switch", WIRING_SWITCH, GENERATION_BLACKWELL, 7200},
    {"pcie3", WIRING_PCIE, GENERATION_VOLTA, 126},
    {"pcie4", WIRING_PCIE, GENERATION_AMPERE, 252},
    {"pcie5", WIRING_PCIE, GENERATION_HOPPER, 504},
    {"pcie6", WIRING_PCIE, GENERATION_BLACKWELL, 968},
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
