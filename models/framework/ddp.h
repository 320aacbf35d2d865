// DistributedDataParallel. ddp.c has its constructor and forward, ddp_backward.c and reducer.c its backward, and join.c
// uneven inputs.
#ifndef LOCKSTEP_MODELS_FRAMEWORK_DDP_H
#define LOCKSTEP_MODELS_FRAMEWORK_DDP_H

#include "models/framework/wrapper.h"

typedef struct {
    int count;
    int64_t *bytes;
    int *of_unit; // NONE for a unit that is in no bucket.
} Buckets;

// Each store is 0 in the steady state of training, which is what an estimate of a run's length assumes.
typedef enum {
    PHASE_REBUILT,
    PHASE_FIRST,   // No backward has reduced yet. Where DDP never rebuilds, it stays so.
    PHASE_SECOND,  // Under static_graph, the second backward is the one that notes the order.
    PHASE_ORDERED, // The next forward rebuilds the buckets.
} DdpPhase;

typedef struct {
    Buckets first, rebuilt;
    int parameters; // Tensors.
    bool rebuilds;
    bool can_race; // The accumulators are on several streams.
    bool joins;

    // Stores.
    int phase;
    int disarmed;     // The reducer's hooks do nothing.
    int buffers_held; // The opposite of require_forward_param_sync.
    int unfinished;   // A backward left buckets unreduced.
    int iterations;
    int first_graph; // Under static_graph.
    int joined;      // join() has been entered.
} Ddp;

// buckets.c
bool ddp_reduces(const Instance *unit);
void plan_buckets(Builder *builder, const Module *module, Ddp *ddp);

// ddp.c
Transfer ddp_transfer(Builder *builder, OpKind kind, int64_t bytes, Purpose purpose, const char *what);
// Recorded once a backward has all its reduced gradients.
int ddp_reduced_event(Builder *builder, const Module *module);
void ddp_raise_if_unfinished(Builder *builder, const Module *module);
void ddp_rebuild_if_due(Builder *builder, const Module *module);
// Under join(), the ranks first agree on the root.
void ddp_broadcast_buffers_if_due(Builder *builder, const Module *module, const Expr *joined_root);
void ddp_broadcast_state(Builder *builder, const Module *module, const Expr *root, Purpose purpose);

// reducer.c
// Runs the backward with the hooks armed.
// The reducer waits for the gradients that `expected` gives, or for all if it is NULL.
void reducer_follow(Builder *builder, Pass pass, const Buckets *buckets, const Pass *expected);
void reducer_launch_all(Builder *builder, const Module *module, const Buckets *buckets);
// The all-reduce of which parameters were used.
void reducer_share_usage(Builder *builder, const Module *module, int stream);
void reducer_await(Builder *builder, const Module *module);
void reducer_finish(Builder *builder, const Module *module, bool reads_usage);
// The last layer with gradients that the pass skips and the other, if there is one, runs.
const Layer *layer_left_out(const Pass *pass, const Pass *other);

// ddp_backward.c
void ddp_backward(Builder *builder, Pass pass);
// Reduces every bucket at once, as a rank that has joined does.
void ddp_shadow_backward(Builder *builder, Module *module);

// join.c
void join_agree_on_root(Builder *builder);
// What takes the place of the buffer broadcast, once join() has been entered.
void join_announce_forward(Builder *builder);
void join_share_buffers(Builder *builder, const Module *module);

// census.c: who is still training in each round of a join. A round is a forward, or the end of the block.
typedef struct Census {
    // Formulas about the present round of the rank's group.
    const Expr *rounds_left;  // Until everybody has joined.
    const Expr *synchronises; // Somebody's forward is not under no_sync.
    const Expr *root;         // The highest rank that trains; at the end, that trained last.
    int round;                // A store.
} Census;

const Census *census_of(Builder *builder);

#endif
