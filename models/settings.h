// What `set` and --set can change.
#ifndef LOCKSTEP_MODELS_SETTINGS_H
#define LOCKSTEP_MODELS_SETTINGS_H

#include "base/suggest.h"
#include "models/costs/cost.h"

typedef enum { INIT_LAZY, INIT_WARM, INIT_EAGER } InitMode;
typedef enum { BACKEND_NCCL, BACKEND_GLOO } Backend;
typedef enum { SCALE_COMPUTE, SCALE_CPU, SCALE_COMM, SCALE_COUNT } ScaleKind;

// Where a schedule came from.
typedef enum { FROM_TEXT = 1, FROM_DUMPS = 2, FROM_PROFILES = 4, FROM_LOGS = 8 } Origin;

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
    int debug_detail;   // TORCH_DISTRIBUTED_DEBUG=DETAIL.
    int64_t p2p_buffer; // NONE unless the user vouches for one.
    Time timeout;       // 0 for the backend's default.
    Time launch;        // The cluster's.
    int64_t bucket_cap; // NONE unless it is given.
    double compression; // How many times smaller gradients are on the wire,
    int wire_element;   // or else the bytes that each of their elements takes there. 0 if they keep their type.
    double scales[SCALE_COUNT];
    VEC(RankScale) rank_scales;
    Cluster cluster;     // The one to predict for.
    Cluster recorded_on; // The one that a recording came from.
    Arena arena;         // What the clusters point to.
} Settings;

Settings settings_default(void);
// The copy can be changed and freed apart from the original, which must outlive it.
Settings settings_copy(const Settings *settings);
void settings_free(Settings *settings);

bool setting_exists(const char *key);
void settings_offer_names(Suggestion *suggestion);
// Refuses a setting that would have no effect on this kind of input.
bool settings_assign(Settings *settings, const Assignment *assignment, Origin origin, Error *error);
// Takes only the clusters and their keys.
bool settings_assign_cluster(Settings *settings, const Assignment *assignment, Error *error);
// What can be checked only once the world's size is known.
bool settings_check_ranks(const Settings *settings, int world, Error *error);

// The scale for all ranks, times the rank's own.
double settings_scale(const Settings *settings, ScaleKind kind, int rank);
// What is left of an operation's bytes after compression, which applies to reductions of floating-point numbers.
int64_t settings_wire_bytes(const Settings *settings, const Operation *operation);
Time settings_timeout(const Settings *settings, bool on_host);

#endif
