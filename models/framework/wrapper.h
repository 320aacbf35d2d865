// What `wrap=` puts around a model's passes. A wrapper is a file of this folder and a row of the table in wrapper.c.
#ifndef LOCKSTEP_MODELS_FRAMEWORK_WRAPPER_H
#define LOCKSTEP_MODELS_FRAMEWORK_WRAPPER_H

#include "models/framework/plan.h"

struct Wrapper {
    const char *name;
    const char *const *options; // Those of `model` that it takes and a bare model does not. Ended by NULL.
    void (*forward)(Builder *builder, Pass pass);
    void (*backward)(Builder *builder, Pass pass);

    // Each of the rest can be NULL.
    void (*construct)(Builder *builder, Module *module);
    const char *(*objection_to)(const ModelCall *call); // Why it cannot take the call, or NULL.
    // What a pipeline's schedule asks of a stage besides.
    void (*unshard)(Builder *builder, Module *module);
    void (*reshard)(Builder *builder, Module *module);
    void (*reduce)(Builder *builder, Module *module);
};

extern const Wrapper NO_WRAPPER, DDP_WRAPPER, FSDP_WRAPPER;

// NULL past the last.
const Wrapper *wrapper_at(size_t index);
bool wrapper_takes(const Wrapper *wrapper, const char *option);
// As in "wrap=ddp or wrap=fsdp".
Phrase wrappers_taking(const char *option);

#endif
