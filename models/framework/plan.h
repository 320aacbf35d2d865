// A model as its ranks hold it, and the passes through it. A wrapper adds callbacks to those passes.
#ifndef LOCKSTEP_MODELS_FRAMEWORK_PLAN_H
#define LOCKSTEP_MODELS_FRAMEWORK_PLAN_H

#include "models/framework/builder.h"

// One of a layer's `count`: a unit, as FSDP calls it.
typedef struct {
    const Layer *layer;
    const char *name; // "net.block[3]".
    int index;        // In its module.
    int64_t params;   // The bytes that are left to the wrapper, after tensor and expert parallelism.
} Instance;

// What one wrapper wraps: the whole model, or a stage of its pipeline.
typedef struct {
    const Model *model;
    const char *name; // Stages of different ranks share one, and with it their stores and events.
    Instance *units;
    int count;
    void *state; // The wrapper's.
} Module;

typedef struct ModelPlan {
    Module *stages;
    int stage_count;
    int ranks; // Of a pipeline; otherwise 1. Stage s is on the s % ranks -th.
    bool uses_streams;
    const ModelCall **graphs; // A forward for each graph that a backward can meet.
    int graph_count;
    struct Census *census; // For `join`, once it is needed.
} ModelPlan;

typedef enum {
    PASS_ALONE,
    PASS_MICROBATCH,      // A pipeline's, which leaves the gradients unreduced.
    PASS_LAST_MICROBATCH, // A stage's last backward of the step.
    PASS_GRAD,            // autograd.grad, which accumulates nothing.
} PassKind;

typedef struct Pass Pass;
typedef void InstanceHook(Builder *builder, Pass *pass, const Instance *unit);

struct Pass {
    Module *module;
    PassKind kind;
    const ModelCall *graph; // The forward: this one, or the one that a backward undoes.

    // What a wrapper adds. Each can be NULL.
    InstanceHook *before, *after;
    // These take the units of an `any_order`, up to `end`. The first says whether the wrapper makes their order matter,
    // given that so many branches communicate. The others stand around them if it does.
    bool (*minds_order)(const Pass *pass, const Instance *first, const Instance *end, int communicating);
    void (*enter_fork)(Builder *builder, Pass *pass, const Instance *first, const Instance *end);
    void (*leave_fork)(Builder *builder, Pass *pass);
    void *context;
};

// plan.c
// Of the builder's model. It is made when it is first asked for.
ModelPlan *plan_of(Builder *builder);
// The place in the plan's `graphs` of what this forward builds.
int graph_of(const ModelPlan *plan, const ModelCall *forward);
bool pass_runs(const Pass *pass, const Instance *unit);
// The store of this name that belongs to the module.
int module_store(Builder *builder, const Module *module, const char *name);
// The start of the block that the ranks of one place in the pipeline run. build_end() closes it.
void build_if_place(Builder *builder, int place);

// caveats.c
void look_for_caveats(Builder *builder);

// passes.c
void run_forward(Builder *builder, Pass pass);
void run_backward(Builder *builder, Pass pass);

// layer.c: a unit's kernels, with the collectives that are the layer's own.
void unit_forward(Builder *builder, const Pass *pass, const Instance *unit);
void unit_backward(Builder *builder, const Pass *pass, const Instance *unit);
bool communicates_in_backward(const Pass *pass, const Layer *layer);
// The size of its output, or NULL.
const Expr *layer_activations(const Model *model, const Layer *layer);
int activation_dtype(const Model *model);

// Each expands the builder's call.
void expand_pipeline(Builder *builder);
void expand_join(Builder *builder);
void expand_end_join(Builder *builder);
void expand_objects(Builder *builder);

#endif
