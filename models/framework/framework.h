// A training loop in PyTorch's terms: models, their layers, and the calls that hide collectives.
//
// The parser leaves a STMT_CALL for each call. Once the settings and the groups are known, framework_expand() puts
// ordinary statements in its place, so nothing that runs or searches a schedule knows about models. What a wrapper
// remembers from one call to the next is kept in stores, as by `let`.
#ifndef LOCKSTEP_MODELS_FRAMEWORK_FRAMEWORK_H
#define LOCKSTEP_MODELS_FRAMEWORK_FRAMEWORK_H

#include "models/schedule.h"

enum { UNPINNED = INT32_MAX };
enum { MODEL_LIMIT = 1024, LAYER_LIMIT = 65536, LAYER_LINE_LIMIT = 4096 };
enum { PIPELINE_LIMIT = 65536, EXPANSION_LIMIT = 2 * 1000 * 1000 };

// Statements of the program as it was parsed.
typedef struct {
    int first, end;
} StatementRange;

typedef enum { CHECKPOINT_NO, CHECKPOINT_YES, CHECKPOINT_REENTRANT } Checkpoint;

typedef struct {
    const char *name;
    const Site *site;
    int count;
    int64_t params, buffers;                                // Bytes.
    int counters;                                           // Buffers of one int64.
    int sync_bn;                                            // Channels.
    const Expr *forward, *backward, *activations, *experts; // Each can be NULL.
    int stream, grad_stream;
    int checkpoint;
    int tp_pairs;
    int stage;        // Of a pipeline, from its end if negative; or UNPINNED.
    int fork, branch; // The `any_order` that it is in, or NONE, and its statement there.
    StatementRange on_forward, on_backward;
} Layer;

// An `any_order` of layers.
typedef struct {
    const Site *site;
    int branches;
    int choice; // NONE until it is needed.
} Fork;

typedef struct Wrapper Wrapper;
typedef enum { COMM_HOOK_NONE, COMM_HOOK_FP16, COMM_HOOK_BF16 } CommHook;

typedef struct {
    const char *name;
    const Site *site;
    VEC(Layer) layers;
    VEC(Fork) forks;
    StatementRange body; // Its layers' hooks.
    // Ranks that build different models declare one name in several branches. This is the one before, or NONE.
    int earlier;
    bool has_alternative;
    const Wrapper *wrapper;
    int dtype;
    const Expr *activations; // For the layers that give none.
    bool sequence_parallel;
    int stages_per_rank;
    // Families. All but the first can be NONE.
    int group, sync_bn_group, replicate, tp, pp, ep, edp;

    // DDP.
    bool find_unused_parameters, skip_all_reduce_unused_params, static_graph, init_sync;
    bool broadcast_buffers;       // In the constructor.
    int forward_sync_buffers;     // Everywhere else. It is NONE while the options are read, unless it is given.
    bool gradient_as_bucket_view; // It changes no collective.
    bool in_join;                 // While the text is read.
    int reduces_after_backward;
    int comm_hook;
    int64_t bucket_cap; // Or NONE.

    // FSDP.
    bool reshard_after_forward;
    int forward_prefetch, backward_prefetch;
    int param_dtype, reduce_dtype; // Or DTYPE_UNKNOWN.
} Model;

typedef enum {
    MODEL_CALL_CONSTRUCT,
    MODEL_CALL_FORWARD,
    MODEL_CALL_BACKWARD,
    MODEL_CALL_GRAD,
    MODEL_CALL_PIPELINE,
    MODEL_CALL_JOIN,
    MODEL_CALL_END_JOIN,
    MODEL_CALL_OBJECTS,
} ModelCallKind;

typedef enum { PIPELINE_1F1B, PIPELINE_GPIPE, PIPELINE_INTERLEAVED } PipelineOrder;

// One statement of the text. An object collective keeps its operation, size and group in its STMT_CALL.
typedef struct {
    ModelCallKind kind;
    int model; // Or NONE.
    const Site *written;
    bool no_grad, eval, no_sync, unwrapped;
    IntVec layers; // Those that a forward skips, or that a `grad` passes through.
    int order;
    int microbatches;
    int at; // Its STMT_CALL.
    bool in_join, in_branch;
} ModelCall;

// What a statement that a call stands for is there for.
typedef enum {
    FOR_COMPUTE,
    FOR_CONSTRUCTION,
    FOR_BUFFERS,
    FOR_REBUILDING,
    FOR_GRADIENTS,
    FOR_BUCKET_COPY,
    FOR_JOIN,
    FOR_SYNC_BN,
    FOR_FSDP,
    FOR_TENSOR_PARALLELISM,
    FOR_EXPERTS,
    FOR_PIPELINE,
    FOR_OBJECTS,
    FOR_FORWARD_HOOK, // These two are the user's own statements.
    FOR_BACKWARD_HOOK,
    FOR_RAISING,
} Purpose;

// What a site stands for.
typedef struct {
    Purpose purpose;
    const Model *model; // Each of these can be NULL.
    const Layer *layer;
    const ModelCall *call;
    const char *checked; // For the check of TORCH_DISTRIBUTED_DEBUG=DETAIL: the operation that it comes before.
} SiteRole;

typedef enum {
    TROUBLE_NO_GRAPH,      // A backward with no forward before it.
    TROUBLE_UNUSED,        // A layer gets no gradient, so DDP never finishes the reduction.
    TROUBLE_GRAPH_CHANGED, // Under static_graph.
    TROUBLE_MARKED_TWICE,  // A reentrant checkpoint under find_unused_parameters.
} TroubleKind;

// Something that makes PyTorch raise, at once or in the next forward.
typedef struct {
    TroubleKind kind;
    const Model *model;
    const Layer *layer;     // Or NULL.
    const Site *site;       // Of the call at fault.
    const char *first_lost; // The label of the first collective that the rank leaves out, or NULL.
} Trouble;

typedef struct Framework {
    VEC(Model) models;
    VEC(ModelCall) calls;

    // The expansion leaves these for the findings.
    VEC(SiteRole) site_roles;
    Map by_site;
    VEC(Trouble) troubles;
    int trouble_store; // Holds a rank's trouble, plus one. Meaningful only if there are any.
} Framework;

// Makes it if the schedule has none yet.
Framework *framework_of(Schedule *schedule);
// Takes NULL too.
void framework_free(Framework *framework);

// NULL for a site that no call has anything to do with.
const SiteRole *site_role(const Schedule *schedule, const Site *site);
bool call_names_layer(const ModelCall *call, int layer);

// Replaces each STMT_CALL, and adds the names, groups and choices that this takes to the schedule.
bool framework_expand(Schedule *schedule, Statements *program, Error *error);

#endif
