#include "models/settings.h"

#include <math.h>
#include <stddef.h>
#include <string.h>
#include <strings.h>

enum { OLDEST_TORCH = TORCH(1, 13), NEWEST_TORCH = TORCH(2, 14) };

typedef enum {
    TYPE_COUNT,
    TYPE_CHOICE,
    TYPE_SWITCH,
    TYPE_VERSION,
    TYPE_SIZE,
    TYPE_TIME,
    TYPE_LIMIT,
    TYPE_RATE,
    TYPE_SCALE
} Type;

typedef struct {
    const char *name;
    Type type;
    int origins;
    size_t offset;
    const char *choices[4];
} Setting;

#define FIELD(name) offsetof(Settings, name)

static const Setting SETTINGS[] = {
    {"world", TYPE_COUNT, FROM_TEXT | FROM_DUMPS, FIELD(world), {0}},
    {"backend", TYPE_CHOICE, FROM_TEXT, FIELD(backend), {"nccl", "gloo"}},
    {"torch", TYPE_VERSION, FROM_TEXT, FIELD(torch), {0}},
    {"init", TYPE_CHOICE, FROM_TEXT, FIELD(init), {"lazy", "warm", "eager"}},
    {"set_device", TYPE_SWITCH, FROM_TEXT, FIELD(set_device), {0}},
    {"launch_blocking", TYPE_SWITCH, FROM_TEXT, FIELD(launch_blocking), {0}},
    {"overlap", TYPE_SWITCH, FROM_TEXT, FIELD(overlap), {0}},
    {"p2p_buffer", TYPE_SIZE, FROM_TEXT, FIELD(p2p_buffer), {0}},
    {"timeout", TYPE_LIMIT, FROM_TEXT | FROM_PROFILES, FIELD(timeout), {0}},
    {"launch", TYPE_TIME, FROM_TEXT, FIELD(launch), {0}},
    {"compute_scale", TYPE_SCALE, FROM_TEXT | FROM_PROFILES, FIELD(scales[SCALE_COMPUTE]), {0}},
    {"cpu_scale", TYPE_SCALE, FROM_TEXT | FROM_PROFILES, FIELD(scales[SCALE_CPU]), {0}},
    {"comm_scale", TYPE_SCALE, FROM_TEXT | FROM_PROFILES, FIELD(scales[SCALE_COMM]), {0}},
    {"overlap_slowdown", TYPE_RATE, FROM_TEXT, FIELD(cluster.overlap_slowdown), {0}},
    {"gpus_per_node", TYPE_COUNT, FROM_TEXT | FROM_DUMPS | FROM_PROFILES, FIELD(cluster.gpus_per_node), {0}},
    {"nics_per_node", TYPE_COUNT, FROM_TEXT, FIELD(cluster.nics_per_node), {0}},
    {"nic_gbps", TYPE_RATE, FROM_TEXT, FIELD(cluster.nic_gbps), {0}},
    {"nvlink_gbps", TYPE_RATE, FROM_TEXT, FIELD(cluster.nvlink_gbps), {0}},
    {"base_latency", TYPE_TIME, FROM_TEXT, FIELD(cluster.base_latency), {0}},
    {"nvlink_latency", TYPE_TIME, FROM_TEXT, FIELD(cluster.nvlink_latency), {0}},
    {"nic_latency", TYPE_TIME, FROM_TEXT, FIELD(cluster.nic_latency), {0}},
    {"tcp_latency", TYPE_TIME, FROM_TEXT, FIELD(cluster.tcp_latency), {0}},
    {"bucket_cap", TYPE_SIZE, 0, 0, {0}},
};

Settings settings_default(void) {
    return (Settings){.torch = NEWEST_TORCH,
                      .set_device = true,
                      .p2p_buffer = NONE,
                      .launch = 5 * MICROSECOND,
                      .scales = {1, 1, 1},
                      .cluster = cluster_default()};
}

void settings_free(Settings *settings) {
    vec_free(&settings->rank_scales);
}

static const Setting *setting_named(const char *key) {
    size_t length = strcspn(key, "@");
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++) {
        if (strlen(SETTINGS[i].name) == length && strncasecmp(SETTINGS[i].name, key, length) == 0) {
            return &SETTINGS[i];
        }
    }
    return NULL;
}

bool setting_exists(const char *key) {
    return setting_named(key) != NULL;
}

void settings_offer_names(Suggestion *suggestion) {
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++) {
        suggestion_offer(suggestion, SETTINGS[i].name);
    }
}

// Reads digits, and moves past them. NONE if there are none, or too many.
static int read_count(const char **text) {
    int count = is_digit(**text) ? 0 : NONE;
    for (; is_digit(**text) && count != NONE; ++*text) {
        count = count <= WORLD_LIMIT ? count * 10 + (**text - '0') : NONE;
    }
    return count;
}

static int read_choice(const char *text, const char *const *choices) {
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(text, choices[i]) == 0) {
            return i;
        }
    }
    return NONE;
}

static int read_switch(const char *text) {
    static const char *const words[] = {"no", "yes", "false", "true", "0", "1", "off", "on", "open", NULL};
    int word = read_choice(text, words);
    return word == NONE ? NONE : word % 2;
}

// Takes torch.__version__ as it is: "2.4.1+cu121".
static int read_version(const char *text) {
    int major = read_count(&text);
    if (major == NONE || *text++ != '.') {
        return NONE;
    }
    int minor = read_count(&text);
    bool sound = minor != NONE && minor < 100 && major < 100 && (!*text || *text == '.' || *text == '+');
    return sound && TORCH(major, minor) >= OLDEST_TORCH ? TORCH(major, minor) : NONE;
}

static bool read_factor(const char *text, double least, double *factor) {
    char *end = NULL;
    *factor = strtod(text, &end);
    return end != text && !*end && isfinite(*factor) && *factor >= least;
}

// Stores the value, or says what was expected.
static Phrase store(const Setting *setting, const char *text, void *field) {
    const Phrase stored = {""};
    const char *const *choices = setting->choices;
    int *number = field;
    switch (setting->type) {
    case TYPE_COUNT:
        *number = read_count(&text);
        return *number >= 1 && *number <= WORLD_LIMIT && !*text ? stored
                                                                : phrase("a whole number from 1 to %d", WORLD_LIMIT);
    case TYPE_CHOICE:
        *number = read_choice(text, choices);
        if (*number != NONE) {
            return stored;
        }
        return choices[2] ? phrase("%s, %s or %s", choices[0], choices[1], choices[2])
                          : phrase("%s or %s", choices[0], choices[1]);
    case TYPE_SWITCH:
        *number = read_switch(text);
        return *number != NONE ? stored : phrase("yes or no");
    case TYPE_VERSION:
        *number = read_version(text);
        return *number != NONE ? stored : phrase("a version from 1.13 on, such as 2.4");
    case TYPE_SIZE:
        *(int64_t *)field = NONE;
        return strcasecmp(text, "open") == 0 || parse_quantity(text, UNIT_BYTES, field) ? stored
                                                                                        : phrase("a size such as 4MiB");
    case TYPE_TIME:
        return parse_quantity(text, UNIT_TIME, field) ? stored : phrase("a time such as 5us");
    case TYPE_LIMIT:
        return parse_quantity(text, UNIT_TIME, field) && *(Time *)field ? stored
                                                                        : phrase("a time above 0, such as 10min");
    case TYPE_RATE:
        return read_factor(text, 1e-6, field) ? stored : phrase("a number above 0");
    case TYPE_SCALE:
        return read_factor(text, 0, field) ? stored : phrase("a factor of 0 or more, such as 1.5");
    }
    return stored;
}

// For KEY@RANK and KEY@FIRST-LAST: gives the field that takes the factor.
static void *add_rank_scale(Settings *settings, const Setting *setting, const Assignment *assignment, Error *error) {
    const char *ranks = strchr(assignment->key, '@') + 1;
    if (setting->type != TYPE_SCALE) {
        error_set_at(error, &assignment->key_site,
                     "only compute_scale, cpu_scale and comm_scale can be set for one rank");
        return NULL;
    }
    RankScale scale = {.kind = (ScaleKind)((setting->offset - FIELD(scales)) / sizeof(double)),
                       .site = assignment->key_site};
    scale.first = scale.last = read_count(&ranks);
    if (*ranks == '-') {
        ranks++;
        scale.last = read_count(&ranks);
    }
    if (*ranks || scale.first == NONE || scale.last < scale.first) {
        error_set_at(error, &assignment->key_site, "expected a rank or a range after '@', as in %s@3 or %s@8-15",
                     setting->name, setting->name);
        return NULL;
    }
    vec_push(&settings->rank_scales, scale);
    return &vec_last(&settings->rank_scales).factor;
}

static bool refuse(const Setting *setting, const Site *site, Origin origin, Error *error) {
    if (!setting->origins) {
        return fail_at(error, site, "%s is not supported yet", setting->name);
    }
    if (origin == FROM_DUMPS) {
        return fail_at(error, site, "%s does not apply to dumps, which take world and gpus_per_node", setting->name);
    }
    return fail_at(error, site,
                   "%s does not apply to profiles, which take compute_scale, cpu_scale, comm_scale, "
                   "timeout and gpus_per_node",
                   setting->name);
}

bool settings_assign(Settings *settings, const Assignment *assignment, Origin origin, Error *error) {
    const Setting *setting = setting_named(assignment->key);
    if (!setting) {
        Phrase name = phrase("%.*s", (int)strcspn(assignment->key, "@"), assignment->key);
        Suggestion suggestion = suggestion_for(name.text);
        settings_offer_names(&suggestion);
        return fail_at(error, &assignment->key_site, "there is no setting '%s'%s", name.text,
                       suggestion_text(&suggestion).text);
    }
    if (!(setting->origins & origin)) {
        return refuse(setting, &assignment->key_site, origin, error);
    }
    void *field = strchr(assignment->key, '@') ? add_rank_scale(settings, setting, assignment, error)
                                               : (char *)settings + setting->offset;
    if (!field) {
        return false;
    }
    Phrase expected = store(setting, assignment->value, field);
    if (expected.text[0]) {
        return fail_at(error, &assignment->value_site, "%s takes %s, not '%s'", setting->name, expected.text,
                       assignment->value);
    }
    return true;
}

bool settings_check_ranks(const Settings *settings, int world, Error *error) {
    vec_each (scale, &settings->rank_scales) {
        if (scale->last >= world) {
            return fail_at(error, &scale->site, "there is no rank %d: the ranks are 0 to %d", scale->last, world - 1);
        }
    }
    return true;
}

double settings_scale(const Settings *settings, ScaleKind kind, int rank) {
    double own = 1;
    vec_each (scale, &settings->rank_scales) {
        if (scale->kind == kind && scale->first <= rank && rank <= scale->last) {
            own = scale->factor;
        }
    }
    return settings->scales[kind] * own;
}

Time settings_timeout(const Settings *settings, bool on_host) {
    if (settings->timeout) {
        return settings->timeout;
    }
    return on_host ? 30 * MINUTE : 10 * MINUTE;
}
