// Where a model, as it is written, would be taken for something that it is not: a refusal or a note.
#include "models/framework/wrapper.h"

// The innermost STMT_THREAD around the call, or NONE.
static int thread_of(const Builder *builder, const ModelCall *call) {
    int at = call->at;
    while (at >= 0 && (builder->parsed->items[at].kind != STMT_THREAD || builder->parsed->items[at].jump < call->at)) {
        at--;
    }
    return at;
}

static bool is_own(const Builder *builder, const ModelCall *call, ModelCallKind kind) {
    return call->kind == kind && call->model == builder->call->model;
}

// Stores belong to a thread, so what a forward leaves there cannot reach a backward on another.
static void refuse_graphs_across_threads(Builder *builder) {
    const Framework *framework = builder->framework;
    Map with_backward = {0};
    vec_each (call, &framework->calls) {
        if (is_own(builder, call, MODEL_CALL_BACKWARD)) {
            map_put(&with_backward, (uint64_t)thread_of(builder, call), 0);
        }
    }
    vec_each (call, &framework->calls) {
        bool records = is_own(builder, call, MODEL_CALL_FORWARD) && !call->no_grad;
        int thread = records && with_backward.count ? thread_of(builder, call) : NONE;
        if (thread != NONE && map_get(&with_backward, (uint64_t)thread) == NONE) {
            build_fail(builder, call->written,
                       "a forward in a thread needs its backward in that thread, or no_grad; "
                       "for branches that run on several threads, put any_order around their layers");
        }
    }
    map_free(&with_backward);
}

static void note_wrapper_on_two_threads(Builder *builder) {
    const ModelCall *first = NULL;
    int first_thread = NONE;
    vec_each (call, &builder->framework->calls) {
        if (!is_own(builder, call, MODEL_CALL_FORWARD) || call->unwrapped) {
            continue;
        }
        int thread = thread_of(builder, call);
        if (first && thread != first_thread) {
            vec_push(
                &builder->schedule->notes,
                build_text(builder,
                           "Two threads run %s's wrapper, at lines %d and %d. Each is modelled with a copy of what "
                           "the wrapper remembers, such as whether a broadcast is due, while in PyTorch they "
                           "share it. If one ends before the other goes on, write both on one thread.",
                           builder->model->name, first->written->line, call->written->line));
            return;
        }
        first = call;
        first_thread = thread;
    }
}

static void note_sync_bn_without_buffers(Builder *builder) {
    const Model *model = builder->model;
    bool has_sync_bn = false;
    vec_each (layer, &model->layers) {
        if (layer->buffers || layer->counters) {
            return;
        }
        has_sync_bn |= layer->sync_bn > 0;
    }
    vec_each (call, &builder->framework->calls) {
        if (has_sync_bn && is_own(builder, call, MODEL_CALL_FORWARD) && call->in_branch && call->eval &&
            !call->unwrapped) {
            vec_push(&builder->schedule->notes,
                     build_text(builder,
                                "%s has SyncBatchNorm but no buffers=. A real one usually has running statistics, "
                                "which the forward at line %d would broadcast; add buffers= to see whether that hangs.",
                                model->name, call->written->line));
            return;
        }
    }
}

static void refuse_wrapper_across_stages(Builder *builder) {
    const Schedule *schedule = builder->schedule;
    const Model *model = builder->model;
    Map met = {0};
    for (int rank = 0; rank < schedule->world && !builder->failed; rank++) {
        int wrappers = schedule_membership(schedule, model->group, rank).group;
        Membership stage = schedule_membership(schedule, model->pp, rank);
        if (wrappers == NONE || stage.group == NONE) {
            continue;
        }
        if (map_get(&met, (uint64_t)wrappers) == NONE) {
            map_put(&met, (uint64_t)wrappers, stage.member);
        } else if (map_get(&met, (uint64_t)wrappers) != stage.member) {
            build_fail(builder, model->site,
                       "the wrapper's group '%s' has ranks of different stages, whose gradients do not belong "
                       "together; give group= the ranks that hold the same stage",
                       schedule->families.items[model->group].name);
        }
    }
    map_free(&met);
}

void look_for_caveats(Builder *builder) {
    const Model *model = builder->model;
    bool has_threads = builder->schedule->thread_names.count;
    if (has_threads) {
        refuse_graphs_across_threads(builder);
    }
    if (has_threads && model->wrapper != &NO_WRAPPER) {
        note_wrapper_on_two_threads(builder);
    }
    if (model->wrapper == &DDP_WRAPPER && model->forward_sync_buffers) {
        note_sync_bn_without_buffers(builder);
    }
    if (model->wrapper != &NO_WRAPPER && model->pp != NONE) {
        refuse_wrapper_across_stages(builder);
    }
}
