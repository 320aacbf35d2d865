// Repairs for what a wrapper or a layer issues.
#include "analysis/fixes/repairs.h"
#include "models/framework/wrapper.h"

// A side of the finding that a model issued.
typedef struct {
    const SiteRole *of;
    int call, model; // Clauses.
} ModelSide;

static void set_on_model(Repairer *repairer, int model, const char *key, const char *value, Repair repair) {
    edit_option(&repairer->edits, model, key, value);
    propose(repairer, repair);
}

// A switch can stand without a value. The statement's first two words are no options.
static void remove_option(Repairer *repairer, int clause, const char *key) {
    const Outline *outline = &repairer->draft->outline;
    const Branch *words = branch_of(repairer->draft, clause, 0);
    for (int word = words->first + 2; word < words->end; word++) {
        if (word_is(outline, word, key) && !word_is(outline, word - 1, "=") && !word_is(outline, word + 1, "=")) {
            edit_words(&repairer->edits, word - 1, word + 1,
                       draft_text(repairer->draft, extent_of_words(repairer->draft, word - 1, word)));
        }
    }
    edit_option(&repairer->edits, clause, key, NULL);
}

static void remove_from_layers(Repairer *repairer, const Model *model, int fork, int kept_branch, const char *key) {
    vec_each (layer, &model->layers) {
        if (fork == NONE || (layer->fork == fork && layer->branch != kept_branch)) {
            edit_option(&repairer->edits, clause_of(repairer, layer->site), key, NULL);
        }
    }
}

static void evaluate_quietly(Repairer *repairer, ModelSide side) {
    const ModelCall *call = side.of->call;
    bool has_sync_bn = false;
    vec_each (layer, &side.of->model->layers) {
        has_sync_bn |= layer->sync_bn && !call->eval;
    }
    bool unwraps = side.of->model->wrapper == &DDP_WRAPPER && !call->unwrapped;
    if (call->kind != MODEL_CALL_FORWARD || (!call->no_grad && !call->eval) || (!unwraps && !has_sync_bn)) {
        return;
    }
    edit_append(&repairer->edits, side.call, 0, !has_sync_bn ? "unwrapped" : unwraps ? "eval unwrapped" : "eval");
    propose(repairer, unwraps
                          ? (Repair){"unwrapped", REPAIR_KEEPS_WORK, "Evaluate without the DDP wrapper",
                                     has_sync_bn ? "model.eval(), and model.module(inputs)" : "model.module(inputs)"}
                          : (Repair){"eval", REPAIR_KEEPS_WORK, "Evaluate in eval mode", "model.eval()"});
}

// The loop, one level further in.
static const char *joined(Draft *draft, int loop, const char *model) {
    const Token *start = token_at(draft, branch_of(draft, loop, 0)->first);
    const char *rest = clause_text(draft, loop);
    int indent = (int)strspn(start->site.source, " \t");
    if (!rest[strcspn(rest, "\r\n")]) {
        return draft_format(draft, "join %s { %s }", model, rest);
    }
    Text text = {0};
    text_add(&text, "join %s {%s%.*s", model, draft->newline, indent, start->site.source);
    while (*rest) {
        size_t length = strcspn(rest, "\r\n");
        length += strspn(rest + length, "\r\n");
        text_add(&text, "  %.*s", (int)length, rest);
        rest += length;
    }
    text_add(&text, "%s%.*s}", draft->newline, indent, start->site.source);
    return arena_take_text(&draft->arena, &text);
}

// Only for a loop whose length differs between ranks: elsewhere join() would hide a rank that has lost its step.
static void train_inside_join(Repairer *repairer, ModelSide side) {
    Draft *draft = repairer->draft;
    if (side.of->call->no_grad || side.of->call->in_join) {
        return;
    }
    for (int loop = parent_of(draft, side.call); loop != NONE; loop = parent_of(draft, loop)) {
        const Branch *words = branch_of(draft, loop, 0);
        bool uneven = false;
        for (int word = words->first; (is_a(draft, loop, "repeat") || is_a(draft, loop, "for")) && word < words->end;
             word++) {
            const Expr *bound = draft->outline.words.items[word].formula;
            uneven |= expr_mentions(bound, EXPR_RANK) || expr_mentions(bound, EXPR_STORED);
        }
        if (uneven) {
            edit_replace(&repairer->edits, loop, joined(draft, loop, side.of->model->name));
            propose(repairer, (Repair){"ddp_join", REPAIR_KEEPS_WORK,
                                       "Let ranks that run out of batches stand in for DDP's collectives",
                                       "with model.join(): around the loop"});
        }
    }
}

static void delay_reduction(Repairer *repairer, int model) {
    set_on_model(repairer, model, "reduce", "after_backward",
                 (Repair){"delay_reduction", REPAIR_KEEPS_WORK, "Reduce the gradients after the backward",
                          "forward and backward under model.no_sync(), then one all_reduce of all the gradients"});
}

static void give_own_group(Repairer *repairer, ModelSide side) {
    Draft *draft = repairer->draft;
    const Model *model = side.of->model;
    const char *shared = option_text(draft, side.model, "group");
    const char *own = unused_name(draft, draft_format(draft, "%s_group", model->name));
    bool has_sync_bn = false;
    vec_each (layer, &model->layers) {
        has_sync_bn |= layer->sync_bn;
    }
    if (model->group != WORLD_FAMILY) {
        return;
    }
    edit_declare(&repairer->edits, draft_format(draft, "group %s = all", own));
    edit_option(&repairer->edits, side.model, "process_group", NULL);
    if (has_sync_bn && model->sync_bn_group == NONE) {
        edit_option(&repairer->edits, side.model, "sync_bn_group", shared ? shared : "world");
    }
    set_on_model(repairer, side.model, "group", own,
                 (Repair){"own_group", REPAIR_KEEPS_WORK, "Give DDP a group of its own",
                          "DistributedDataParallel(model, process_group=dist.new_group())"});
}

static void mend_parallel_branches(Repairer *repairer, ModelSide side) {
    const Model *model = side.of->model;
    const Layer *layer = side.of->layer;
    if (layer->sync_bn) {
        remove_from_layers(repairer, model, layer->fork, layer->branch, "sync_bn");
        propose(repairer,
                (Repair){"one_sync_bn", REPAIR_CHANGES_WORK, "Keep SyncBatchNorm in one of the parallel branches",
                         "nn.BatchNorm in the other branches"});
    }
    edit_unwrap(&repairer->edits, clause_of(repairer, model->forks.items[layer->fork].site), 0);
    propose(repairer, (Repair){"fixed_order", REPAIR_KEEPS_WORK, "Run the branches in one order on every rank",
                               "the branches called in a fixed order, on one thread and one device, with no CPU "
                               "operation in their graph"});
}

static void find_unused(Repairer *repairer, int forward) {
    const Draft *draft = repairer->draft;
    vec_each (model, &repairer->schedule->framework->models) {
        int clause = clause_of(repairer, model->site);
        if (model->wrapper == &DDP_WRAPPER && strcmp(model->name, clause_name(draft, forward)) == 0) {
            remove_option(repairer, clause, "static_graph");
            edit_option(&repairer->edits, clause, "find_unused_parameters", "yes");
        }
    }
    propose(repairer, (Repair){"find_unused", REPAIR_KEEPS_WORK, "Let DDP look for unused parameters",
                               "DistributedDataParallel(model, find_unused_parameters=True)"});
}

static void propose_for_side(Repairer *repairer, ModelSide side, bool meets_a_layer) {
    Purpose purpose = side.of->purpose;
    if (purpose == FOR_BUCKET_COPY) {
        remove_from_layers(repairer, side.of->model, NONE, NONE, "grad_stream");
        propose(repairer, (Repair){"one_grad_stream", REPAIR_KEEPS_WORK,
                                   "Keep every gradient accumulator on the wrapper's stream",
                                   "DistributedDataParallel(model) before any forward or hook on a side stream"});
        delay_reduction(repairer, side.model);
    }
    if (!is_hang(repairer->finding)) {
        return;
    }
    evaluate_quietly(repairer, side);
    if (purpose == FOR_GRADIENTS && side.of->model->skip_all_reduce_unused_params) {
        remove_option(repairer, side.model, "skip_all_reduce_unused_params");
        propose(repairer, (Repair){"reduce_unused", REPAIR_KEEPS_WORK, "Reduce the buckets of unused parameters too",
                                   "DistributedDataParallel(model, skip_all_reduce_unused_params=False)"});
    }
    if (purpose == FOR_BUFFERS) {
        remove_option(repairer, side.model, "forward_sync_buffers");
        set_on_model(repairer, side.model, "broadcast_buffers", "no",
                     (Repair){"no_buffer_broadcast", REPAIR_CHANGES_WORK, "Let each rank keep its own buffers",
                              "DistributedDataParallel(model, broadcast_buffers=False)"});
    }
    if (purpose == FOR_BUFFERS || purpose == FOR_REBUILDING || purpose == FOR_GRADIENTS) {
        train_inside_join(repairer, side);
    }
    if (purpose == FOR_GRADIENTS && meets_a_layer) {
        give_own_group(repairer, side);
        delay_reduction(repairer, side.model);
    }
    if (side.of->layer && side.of->layer->fork != NONE) {
        mend_parallel_branches(repairer, side);
    }
}

// What a layer's `skip=` does shows only later, so each forward that has one is tried.
static void run_every_layer(Repairer *repairer) {
    const Site *edited = NULL; // Models that share a name each have a call there.
    vec_each (call, &repairer->schedule->framework->calls) {
        if (call->kind == MODEL_CALL_FORWARD && call->layers.count && call->written != edited) {
            edited = call->written;
            edit_option(&repairer->edits, clause_of(repairer, call->written), "skip", NULL);
        }
    }
    propose(repairer, (Repair){"every_layer", REPAIR_CHANGES_WORK, "Run every layer on every rank",
                               "the layer called all the same, on an empty input or with its output times zero"});
}

void propose_for_models(Repairer *repairer) {
    enum { MOST_ROWS = 8 };
    const Schedule *schedule = repairer->schedule;
    const Finding *finding = repairer->finding;
    VEC(ModelSide) sides = {0};
    bool meets_a_layer = false;
    for (size_t i = 0; schedule->framework && i < MIN(finding->rows.count, MOST_ROWS); i++) {
        const Site *site = finding->rows.items[i].site;
        const SiteRole *of = site_role(schedule, site);
        int clause = clause_of(repairer, site);
        if (of && of->model) {
            vec_push(&sides,
                     (ModelSide){of, clause_of(repairer, of->call->written), clause_of(repairer, of->model->site)});
            meets_a_layer |= of->layer != NULL;
        } else if (is_a(repairer->draft, clause, "forward")) {
            find_unused(repairer, clause);
        }
    }
    vec_each (side, &sides) {
        propose_for_side(repairer, *side, meets_a_layer);
    }
    if (sides.count && is_hang(finding)) {
        run_every_layer(repairer);
    }
    vec_free(&sides);
}
