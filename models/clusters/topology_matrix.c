#include <string.h>

#include "base/map.h"
#include "models/clusters/topology.h"

enum { DEVICE_LIMIT = 256 };

typedef struct {
    NodeTopology node;
    Site site;
    int nics; // In the headings, after the GPUs.
    int rows;
    bool near[DEVICE_LIMIT]; // The NIC shares a PCIe switch with some GPU.
    int least_links, most_links;
} Reader;

static bool is_numbered(const char *word, const char *prefix) {
    return starts_with(word, prefix) && is_digit(word[strlen(prefix)]);
}

// Splits the line in place. nvidia-smi underlines the headings even in a file, and a copy may lack the escape itself.
static NameVec words_of(char *line) {
    NameVec words = {0};
    char *rest = NULL;
    for (char *code = strchr(line, '['); code; code = strchr(code + 1, '[')) {
        if (is_digit(code[1]) && code[2] == 'm') {
            memset(code, ' ', 3);
        }
    }
    for (char *word = strtok_r(line, " \t\033", &rest); word; word = strtok_r(NULL, " \t\033", &rest)) {
        vec_push(&words, word);
    }
    return words;
}

static void take_headings(Reader *reader, const NameVec *words) {
    for (size_t i = 0; i < MIN(words->count, DEVICE_LIMIT) && strcmp(words->items[i], "CPU") != 0; i++) {
        *(is_numbered(words->items[i], "GPU") ? &reader->node.gpus : &reader->nics) += 1;
    }
}

static bool take_row(Reader *reader, const NameVec *words, Error *error) {
    NodeTopology *node = &reader->node;
    int devices = node->gpus + reader->nics;
    if ((int)words->count <= devices) {
        return fail_at(error, &reader->site, "this row has %zu cells, but there are %d devices", words->count - 1,
                       devices);
    }
    for (int i = 0; i < devices; i++) {
        const char *cell = words->items[i + 1];
        const char *digits = is_numbered(cell, "NV") ? cell + 2 : "0";
        int links = read_count(&digits);
        bool near = strcmp(cell, "PIX") == 0 || strcmp(cell, "PXB") == 0;
        if (links == NONE || (!links && !near && !strstr(" X SYS SOC NODE PHB C2C ", phrase(" %s ", cell).text))) {
            return fail_at(error, &reader->site, "'%s' is not a kind of connection", cell);
        }
        reader->near[i] |= near;
        if (reader->rows == 0 && i < node->gpus && strcmp(cell, "X") != 0) {
            node->nvlinks += links;
            node->nvlink_peers += links > 0;
            reader->least_links = MIN(reader->least_links, links);
            reader->most_links = MAX(reader->most_links, links);
        }
    }
    reader->rows++;
    return true;
}

static bool take_line(Reader *reader, char *line, Error *error) {
    NodeTopology *node = &reader->node;
    if (is_numbered(line + strspn(line, " \t"), "GPU ") && gpu_named(line) != NONE) {
        node->gpu = gpu_named(line);
    }
    NameVec words = words_of(line);
    bool sound = true;
    if (words.count && is_numbered(words.items[0], "GPU")) {
        if (!node->gpus) {
            take_headings(reader, &words);
        } else if (reader->rows < node->gpus) {
            sound = take_row(reader, &words, error);
        }
    }
    vec_free(&words);
    return sound;
}

// Through a switch, every pair shows all of a GPU's links. Four GPUs that are wired directly show a third of them.
static void conclude(Reader *reader) {
    NodeTopology *node = &reader->node;
    if (reader->least_links == reader->most_links && (node->gpus > 4 || reader->most_links > 6)) {
        node->nvlinks = reader->most_links;
        node->nvlink_peers = 0;
    }
    if (node->gpu == NONE && node->nvlinks > 4) {
        node->gpu = gpu_named(node->nvlinks > 12 ? "H100" : node->nvlinks > 6 ? "A100" : "V100");
        node->guessed |= KEY_BIT(KEY_GPU);
    }
    for (int i = node->gpus; i < node->gpus + reader->nics; i++) {
        node->nics += reader->near[i];
    }
    node->nics = MIN(node->nics ? node->nics : reader->nics, node->gpus);
}

bool is_topology_matrix(const char *text) {
    return strstr(text, "GPU0") && !strcasestr(text, "version =") && !strcasestr(text, "version=");
}

bool topology_read_matrix(const char *text, Cluster *cluster, Error *error) {
    Reader reader = {.node = {.gpu = NONE, .pcie = NONE, .inter = NONE, .links_known = true},
                     .site = {.file = cluster->name, .column = 1},
                     .least_links = INT32_MAX};
    Text line = {0};
    bool sound = true;
    for (const char *at = text; sound && *at; at = after_line(at)) {
        line.count = 0;
        text_add_bytes(&line, at, strcspn(at, "\r\n"));
        reader.site.line++;
        sound = take_line(&reader, line.items, error);
    }
    vec_free(&line);
    if (sound && (!reader.rows || reader.rows < reader.node.gpus)) {
        return fail(error, cluster->name,
                    "expected the headings of `nvidia-smi topo -m`, and a row for each GPU in them");
    }
    if (sound) {
        conclude(&reader);
        topology_describe(&reader.node, cluster);
    }
    return sound;
}
