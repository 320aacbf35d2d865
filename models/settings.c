#include "models/settings.h"

#include <stddef.h>
#include <string.h>
#include <strings.h>

#include "models/clusters/load.h"
#include "models/clusters/sense.h"

enum { NEWEST_TORCH = TORCH(2, 14) };
enum { TIMED = FROM_TEXT | FROM_PROFILES, ANY = TIMED | FROM_DUMPS | FROM_LOGS };

typedef struct {
    Property property;
    int origins;
} Setting;

static const char *backend_name(int backend) {
    return (const char *[]){"nccl", "gloo", NULL}[backend];
}

static const char *init_name(int init) {
    return (const char *[]){"lazy", "warm", "eager", NULL}[init];
}

static const char *debug_name(int debug) {
    return (const char *[]){"off", "detail", NULL}[debug];
}

#define MEMBER(member) .offset = offsetof(Settings, member)

// Besides these, there are the clusters and their keys.
static const Setting SETTINGS[] = {
    {{"world", TYPE_COUNT, MEMBER(world)}, ANY},
    {{"backend", TYPE_CHOICE, MEMBER(backend), backend_name}, FROM_TEXT},
    {{"torch", TYPE_TORCH, MEMBER(torch)}, FROM_TEXT},
    {{"init", TYPE_CHOICE, MEMBER(init), init_name}, FROM_TEXT},
    {{"set_device", TYPE_SWITCH, MEMBER(set_device)}, FROM_TEXT},
    {{"launch_blocking", TYPE_SWITCH, MEMBER(launch_blocking)}, FROM_TEXT},
    {{"debug", TYPE_CHOICE, MEMBER(debug_detail), debug_name}, FROM_TEXT},
    {{"overlap", TYPE_SWITCH, MEMBER(overlap)}, FROM_TEXT},
    {{"p2p_buffer", TYPE_SIZE, MEMBER(p2p_buffer)}, FROM_TEXT},
    {{"timeout", TYPE_LIMIT, MEMBER(timeout)}, TIMED},
    {{"compute_scale", TYPE_SCALE, MEMBER(scales[SCALE_COMPUTE])}, TIMED},
    {{"cpu_scale", TYPE_SCALE, MEMBER(scales[SCALE_CPU])}, TIMED},
    {{"comm_scale", TYPE_SCALE, MEMBER(scales[SCALE_COMM])}, TIMED},
    {{"bucket_cap", TYPE_SIZE, MEMBER(bucket_cap)}, TIMED},
    {{"compression", TYPE_RATIO, MEMBER(compression)}, TIMED},
};

Settings settings_default(void) {
    Cluster cluster = cluster_default();
    return (Settings){.torch = NEWEST_TORCH,
                      .set_device = true,
                      .p2p_buffer = NONE,
                      .launch = cluster.launch,
                      .bucket_cap = NONE,
                      .compression = 1,
                      .scales = {1, 1, 1},
                      .cluster = cluster,
                      .recorded_on = cluster};
}

Settings settings_copy(const Settings *settings) {
    Settings copy = *settings;
    copy.arena = (Arena){0};
    memset(&copy.rank_scales, 0, sizeof copy.rank_scales);
    vec_each (scale, &settings->rank_scales) {
        vec_push(&copy.rank_scales, *scale);
    }
    return copy;
}

void settings_free(Settings *settings) {
    vec_free(&settings->rank_scales);
    arena_free(&settings->arena);
}

static Phrase without_ranks(const char *key) {
    return phrase("%.*s", (int)strcspn(key, "@"), key);
}

static const Setting *setting_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++) {
        if (strcasecmp(SETTINGS[i].property.name, name) == 0) {
            return &SETTINGS[i];
        }
    }
    return NULL;
}

// The kinds of input on which it has an effect. None if there is no such setting.
static int origins_of(const char *name) {
    const Setting *setting = setting_named(name);
    int key = cluster_key_named(name);
    if (setting) {
        return setting->origins;
    }
    if (key != NONE) {
        return key == KEY_GPUS_PER_NODE ? ANY : key == KEY_LAUNCH ? FROM_TEXT : TIMED;
    }
    return strcasecmp(name, "cluster") == 0 || strcasecmp(name, "recorded_on") == 0 ? ANY : 0;
}

bool setting_exists(const char *key) {
    return origins_of(without_ranks(key).text) != 0;
}

void settings_offer_names(Suggestion *suggestion) {
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++) {
        suggestion_offer(suggestion, SETTINGS[i].property.name);
    }
    suggestion_offer(suggestion, "cluster");
    cluster_offer_keys(suggestion);
}

// KEY@RANK and KEY@FIRST-LAST.
static bool assign_to_ranks(Settings *settings, const Setting *setting, const Assignment *assignment, Error *error) {
    const char *ranks = strchr(assignment->key, '@') + 1;
    if (!setting || setting->property.type != TYPE_SCALE) {
        return fail_at(error, &assignment->key_site,
                       "only compute_scale, cpu_scale and comm_scale can be set for one rank");
    }
    const Property *property = &setting->property;
    RankScale scale = {.kind = (ScaleKind)((property->offset - offsetof(Settings, scales)) / sizeof(double)),
                       .site = assignment->key_site};
    scale.first = scale.last = read_count(&ranks);
    if (*ranks == '-') {
        ranks++;
        scale.last = read_count(&ranks);
    }
    if (*ranks || scale.first == NONE || scale.last < scale.first) {
        return fail_at(error, &assignment->key_site, "expected a rank or a range after '@', as in %s@3 or %s@8-15",
                       property->name, property->name);
    }
    if (!property_store(property, assignment, &scale.factor, error)) {
        return false;
    }
    vec_push(&settings->rank_scales, scale);
    return true;
}

// A file is read once if both clusters name it, so that they are seen to be alike.
static bool assign_cluster(Settings *settings, const Assignment *assignment, Error *error) {
    Cluster named = settings->recorded_on;
    if (!(named.name && strcmp(named.name, assignment->value) == 0) &&
        !cluster_load(assignment->value, &assignment->value_site, &settings->arena, &named, error)) {
        return false;
    }
    cluster_replace(strcasecmp(assignment->key, "cluster") == 0 ? &settings->cluster : &settings->recorded_on, &named);
    return true;
}

static bool assign_compression(Settings *settings, const Setting *setting, const Assignment *assignment, Error *error) {
    static const struct {
        const char *name;
        int bytes;
    } types[] = {{"none", 0}, {"fp16", 2}, {"float16", 2}, {"bf16", 2}, {"bfloat16", 2}, {"fp8", 1}, {"int8", 1}};
    settings->compression = 1;
    settings->wire_element = 0;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcasecmp(assignment->value, types[i].name) == 0) {
            settings->wire_element = types[i].bytes;
            return true;
        }
    }
    return property_store(&setting->property, assignment, &settings->compression, error) ||
           fail_at(error, &assignment->value_site,
                   "compression takes none, fp16, bf16, fp8, int8, or how many times smaller the data gets, not '%s'",
                   assignment->value);
}

// DDP's own bucket_cap_mb counts in MiB, so a small bare number is hardly meant as bytes.
static bool lacks_unit(const char *size) {
    char *end = NULL;
    double number = strtod(size, &end);
    return !*end && number > 0 && number < 4 * KIB;
}

static bool refuse(const char *name, const Site *site, Origin origin, Error *error) {
    if (!origins_of(name)) {
        Suggestion suggestion = suggestion_for(name);
        settings_offer_names(&suggestion);
        return fail_at(error, site, "there is no setting '%s'%s", name, suggestion_text(&suggestion).text);
    }
    if (origin == FROM_DUMPS || origin == FROM_LOGS) {
        return fail_at(error, site, "%s does not apply to %s, which take world and gpus_per_node", name,
                       origin == FROM_DUMPS ? "dumps" : "logs");
    }
    return fail_at(error, site,
                   "%s does not apply to profiles, which take the scales, world, bucket_cap, compression, timeout "
                   "and the keys of a cluster's hardware",
                   name);
}

bool settings_assign(Settings *settings, const Assignment *assignment, Origin origin, Error *error) {
    Phrase name = without_ranks(assignment->key);
    const Setting *setting = setting_named(name.text);
    int key = cluster_key_named(name.text);
    if (!(origins_of(name.text) & (int)origin)) {
        return refuse(name.text, &assignment->key_site, origin, error);
    }
    if (strchr(assignment->key, '@')) {
        return assign_to_ranks(settings, setting, assignment, error);
    }
    if (setting && setting->property.offset == offsetof(Settings, compression)) {
        return assign_compression(settings, setting, assignment, error);
    }
    if (setting && setting->property.offset == offsetof(Settings, bucket_cap) && lacks_unit(assignment->value)) {
        return fail_at(error, &assignment->value_site, "bucket_cap needs a unit, as in %sMiB", assignment->value);
    }
    if (setting) {
        return property_store(&setting->property, assignment, (char *)settings + setting->property.offset, error);
    }
    bool sound = key == NONE ? assign_cluster(settings, assignment, error)
                             : cluster_override(&settings->cluster, key, assignment, error) &&
                                   cluster_key_makes_sense(&settings->cluster, key, assignment, error);
    // A recording's launches are part of its host time.
    settings->launch = origin == FROM_TEXT ? settings->cluster.launch : settings->launch;
    return sound;
}

bool settings_assign_cluster(Settings *settings, const Assignment *assignment, Error *error) {
    if (setting_named(without_ranks(assignment->key).text)) {
        return fail_at(error, &assignment->key_site, "%s does not apply here, since it is no key of a cluster",
                       assignment->key);
    }
    return settings_assign(settings, assignment, FROM_TEXT, error);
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

int64_t settings_wire_bytes(const Settings *settings, const Operation *operation) {
    bool compresses = settings->wire_element || settings->compression > 1;
    if (!compresses || operation->bytes <= 0 || !op_info(operation->kind)->reduces || has_root(operation->kind)) {
        return operation->bytes;
    }
    const Dtype *dtype = dtype_info(operation->dtype == DTYPE_UNKNOWN ? DTYPE_FLOAT32 : operation->dtype);
    double ratio = settings->wire_element ? (double)dtype->bytes / settings->wire_element : settings->compression;
    return strstr(dtype->name, "float") && ratio > 1 ? MAX(time_scale(operation->bytes, 1 / ratio), 1)
                                                     : operation->bytes;
}

Time settings_timeout(const Settings *settings, bool on_host) {
    if (settings->timeout) {
        return settings->timeout;
    }
    return on_host ? 30 * MINUTE : 10 * MINUTE;
}
