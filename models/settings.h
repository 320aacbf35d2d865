// What `set` and --set can change.
#ifndef LOCKSTEP_MODELS_SETTINGS_H
#define LOCKSTEP_MODELS_SETTINGS_H

#include "base/suggest.h"
#include "models/cost.h"

typedef enum { INIT_LAZY, INIT_WARM, INIT_EAGER } InitMode;
typedef enum { BACKEND_NCCL, BACKEND_GLOO } Backend;
typedef enum { SCALE_COMPUTE, SCALE_CPU, SCALE_COMM, SCALE_COUNT } ScaleKind;

// Where a schedule came from.
typedef enum { FROM_TEXT = 1, FROM_DUMPS = 2, FROM_PROFILES = 4 } Origin;

#define TORCH(major, minor) (100 * (major) + (minor))

typedef struct {
    ScaleKind kind;
    int first, last;
    double factor;
    Site site;
} RankScale;

typedef struct {
    int world; // 0 until it is given.
    int backend;
    int torch;
    int init;
    int set_device;
    int launch_blocking;
    int overlap;
    int64_t p2p_buffer; // NONE unless the user vouches for one.
    Time timeout;       // 0 for the backend's default.
    Time launch;
    double scales[SCALE_COUNT];
    VEC(RankScale) rank_scales;
    Cluster cluster;
} Settings;

Settings settings_default(void);
void settings_free(Settings *settings);

// KEY=VALUE. The sites are what errors point at, and outlive the settings.
typedef struct {
    const char *key, *value;
    Site key_site, value_site;
} Assignment;

typedef VEC(Assignment) Assignments;

bool setting_exists(const char *key);
void settings_offer_names(Suggestion *suggestion);
// Refuses a setting that would have no effect on this kind of input.
bool settings_assign(Settings *settings, const Assignment *assignment, Origin origin, Error *error);
// What can be checked only once the world's size is known.
bool settings_check_ranks(const Settings *settings, int world, Error *error);

// The scale for all ranks, times the rank's own.
double settings_scale(const Settings *settings, ScaleKind kind, int rank);
Time settings_timeout(const Settings *settings, bool on_host);

#endif
