// Operations that fail to meet, where a wrapper or a layer issued one of them.
#include "analysis/framework/explain.h"

typedef struct {
    const Row *row;     // NULL if there is no such side.
    const SiteRole *of; // Never NULL. The user's own operation is FOR_COMPUTE.
} FindingSide;

static FindingSide side_of(const Schedule *schedule, const Row *row) {
    static const SiteRole own = {FOR_COMPUTE};
    const SiteRole *role = row ? site_role(schedule, row->site) : NULL;
    return (FindingSide){row, role ? role : &own};
}

static const char *pass_of(FindingSide side) {
    ModelCallKind kind = side.of->call ? side.of->call->kind : MODEL_CALL_FORWARD;
    return kind == MODEL_CALL_FORWARD    ? "forward"
           : kind == MODEL_CALL_PIPELINE ? "step"
           : kind == MODEL_CALL_GRAD     ? "autograd.grad"
                                         : "backward";
}

static const char *layer_of(FindingSide side) {
    return side.of->layer ? side.of->layer->name : "";
}

static Phrase noun_for(FindingSide side) {
    const char *model = side.of->model ? side.of->model->name : "";
    const char *layer = layer_of(side);
    const char *action = side.of->checked ? side.of->checked : side.row->action;
    int operation = (int)strcspn(action, " ");
    switch (side.of->purpose) {
    case FOR_CONSTRUCTION:
        return phrase("the %.*s in DDP's constructor for %.40s", operation, action, model);
    case FOR_BUFFERS:
        return phrase("DDP's broadcast of %.40s's buffers", model);
    case FOR_REBUILDING:
        return phrase("DDP's broadcast of %.40s's new buckets", model);
    case FOR_GRADIENTS:
        return phrase("DDP's all_reduce of %.40s's gradients", model);
    case FOR_JOIN:
        return phrase("the %.*s of join()", operation, action);
    case FOR_SYNC_BN:
        return phrase("SyncBatchNorm's %.*s for layer %.40s", operation, action, layer);
    case FOR_FSDP:
        return phrase("FSDP's %.*s for layer %.40s", operation, action, layer);
    case FOR_TENSOR_PARALLELISM:
        return phrase("the tensor-parallel %.*s of layer %.40s", operation, action, layer);
    case FOR_EXPERTS:
        return phrase("the all_to_all of the experts in layer %.40s", layer);
    case FOR_OBJECTS:
        return phrase("the %.*s inside an object collective", operation, action);
    case FOR_FORWARD_HOOK:
    case FOR_BACKWARD_HOOK:
        return phrase("the %.*s in the %s of layer %.40s", operation, action,
                      side.of->purpose == FOR_FORWARD_HOOK ? "forward" : "backward", layer);
    default:
        return phrase("the %s", action);
    }
}

// "rank 0's forward through the DDP wrapper broadcasts its buffers"
static const char *deed_of(Report *report, FindingSide side) {
    const Ranks *ranks = &side.row->ranks;
    Purpose purpose = side.of->purpose;
    if (purpose == FOR_BUFFERS && side.of->call->kind == MODEL_CALL_FORWARD) {
        const char *deed = "forward through the DDP wrapper broadcasts its buffers";
        return ranks->count == 1 ? report_text(report, "%s's %s", ranks_phrase(ranks).text, deed)
                                 : report_text(report, "on %s, a %s", ranks_phrase(ranks).text, deed);
    }
    bool has_joined = side.of->call && side.of->call->kind == MODEL_CALL_END_JOIN && purpose != FOR_JOIN;
    if (has_joined || purpose == FOR_REBUILDING || purpose == FOR_FSDP || purpose == FOR_SYNC_BN) {
        const char *pass = has_joined ? "join()" : pass_of(side);
        return ranks->count == 1
                   ? report_text(report, "%s's %s issues %s", ranks_phrase(ranks).text, pass, noun_for(side).text)
                   : report_text(report, "on %s, the %s issues %s", ranks_phrase(ranks).text, pass,
                                 noun_for(side).text);
    }
    return report_text(report, "%s %s %s", ranks_phrase(ranks).text, ranks_agree(ranks, "issues", "issue"),
                       noun_for(side).text);
}

static bool evaluates(FindingSide side) {
    const ModelCall *call = side.of->call;
    return call && call->kind == MODEL_CALL_FORWARD && (call->no_grad || call->eval);
}

static bool is_ddps(FindingSide side) {
    return side.of->purpose == FOR_BUFFERS || side.of->purpose == FOR_REBUILDING || side.of->purpose == FOR_GRADIENTS;
}

static bool is_layers_own(FindingSide side) {
    Purpose purpose = side.of->purpose;
    return purpose == FOR_SYNC_BN || purpose == FOR_TENSOR_PARALLELISM || purpose == FOR_EXPERTS ||
           purpose == FOR_FORWARD_HOOK || purpose == FOR_BACKWARD_HOOK;
}

static bool are_parallel(FindingSide a, FindingSide b) {
    const Layer *one = a.of->layer;
    const Layer *other = b.of->layer;
    return one && other && a.of->model == b.of->model && one->fork != NONE && one->fork == other->fork &&
           one->branch != other->branch && a.of->call->kind != MODEL_CALL_FORWARD;
}

// What is special about two sides together, in either order. Or NULL.
static const char *advice_for_pair(FindingSide a, FindingSide b) {
    if (are_parallel(a, b)) {
        return "The ranks run the backward of parallel branches in different orders, and each branch communicates. "
               "Delaying DDP's all-reduce does not help. Keep the collectives in one branch, with plain BatchNorm in "
               "the others, or build the branches in one order on every rank, on one thread and one device.";
    }
    // An all_reduce of one number meets join()'s own unnoticed, so even two of the wrapper's can be out of step.
    if (b.of->call && b.of->call->kind == MODEL_CALL_END_JOIN && (a.row || is_ddps(b)) && !evaluates(a)) {
        return "join() stands in for DDP's own collectives and for no others. With SyncBatchNorm, or other collectives "
               "in the model or in the loop, such as an all_reduce of the loss, give every rank the same number of "
               "batches.";
    }
    if (a.of->model && a.of->model->has_alternative && b.of->model && b.of->model != a.of->model &&
        a.of->model->name == b.of->model->name) {
        return "The ranks build this model differently. Give it the same layers and the same options on all of them.";
    }
    if (a.of->purpose == FOR_GRADIENTS && a.of->model && a.of->model->skip_all_reduce_unused_params) {
        return "With skip_all_reduce_unused_params=True, every rank must leave the same parameters unused, and run as "
               "many backwards as the others. If the unused ones can differ, switch it off.";
    }
    if (is_layers_own(a) && b.of->purpose == FOR_GRADIENTS && a.of->call->kind != MODEL_CALL_FORWARD) {
        return "A collective in a backward is fine while all ranks build the same graph and run it in the same order. "
               "Here they do not, so it moves among DDP's buckets, or is left out. Make every rank run this layer "
               "equally often; if only its place differs, give DDP a group of its own.";
    }
    return NULL;
}

static const char *advice_for_one(FindingSide side, FindingSide other) {
    bool alike = side.of->purpose == other.of->purpose;
    switch (side.of->purpose) {
    case FOR_CONSTRUCTION:
        return "Wrapping a model in DDP is a collective. Every member of the group must wrap the same models, with "
               "the same parameters and in the same order.";
    case FOR_SYNC_BN:
        return side.of->call->no_grad && !alike
                   ? "SyncBatchNorm communicates in training mode, even under no_grad() and through model.module. "
                     "Call model.eval() before running the model on only some ranks."
                   : "SyncBatchNorm communicates in training mode, so every rank must run the same layers equally "
                     "often and in the same order.";
    case FOR_FSDP:
        return alike ? "The ranks run different layers, or one reduces its gradients where another does not. Under "
                       "FSDP each layer's parameters come from all ranks, so run it on all, if need be with an empty "
                       "input, and switch gradient sync on all ranks alike."
                     : "FSDP gathers the parameters in every forward and backward, so every rank must run each of "
                       "them, evaluation included.";
    case FOR_EXPERTS:
        return "Every rank of the expert group must run the layer, even with no tokens for it or from it.";
    case FOR_TENSOR_PARALLELISM:
        return "The ranks of a tensor-parallel group hold parts of one layer. They must run the same passes on "
               "inputs of the same size.";
    case FOR_OBJECTS:
        return "An object collective is two or three collectives, which every member of the group must call. Move it "
               "out of the branch that only some ranks take.";
    default:
        return NULL;
    }
}

static const char *advice_for(FindingSide odd, FindingSide usual) {
    const char *advice = advice_for_pair(odd, usual);
    advice = advice ? advice : advice_for_pair(usual, odd);
    if (advice) {
        return advice;
    }
    if ((is_ddps(odd) && evaluates(odd)) || (is_ddps(usual) && evaluates(usual))) {
        return "A forward through the DDP wrapper can communicate even in eval() and under no_grad(). Where only "
               "some ranks run the model, call model.module(...) instead.";
    }
    if (is_ddps(odd) && odd.of->call->kind != MODEL_CALL_PIPELINE &&
        (usual.of->purpose == FOR_COMPUTE || usual.of->model == odd.of->model) && !is_layers_own(usual)) {
        return "Every rank must run as many forwards and backwards through the DDP wrapper as the others, between the "
               "same collectives. Give all the same number of batches (drop_last=True) or train inside "
               "model.join(), agree on skipped steps with an all_reduce of the flag, and use no_sync() on all alike. "
               "A forward through model.module reduces no gradients.";
    }
    advice = advice_for_one(odd, usual);
    return advice ? advice : advice_for_one(usual, odd);
}

// Of the rows with an operation. In a tie, a model's side is the more surprising.
static const Row *odd_row(const Schedule *schedule, const Finding *finding) {
    const Row *odd = NULL;
    int best = -1;
    vec_each (row, &finding->rows) {
        FindingSide side = side_of(schedule, row);
        int oddness = 4 * row->culprit + 2 * evaluates(side) + (side.of->purpose != FOR_COMPUTE && !is_ddps(side));
        oddness = 2 * oddness + (side.of->purpose != FOR_COMPUTE);
        if (row->site && oddness > best) {
            odd = row;
            best = oddness;
        }
    }
    return odd;
}

static const Row *usual_row(const Finding *finding, const Row *odd) {
    const Row *usual = NULL;
    vec_each (row, &finding->rows) {
        if (row->site && strcmp(row->action, odd->action) != 0 && (!usual || row->ranks.count > usual->ranks.count)) {
            usual = row;
        }
    }
    return usual;
}

void explain_sides(const Schedule *schedule, Report *report, Finding *finding) {
    const Row *row = finding->kind <= FINDING_MISSING_COLLECTIVE ? odd_row(schedule, finding) : NULL;
    if (!row) {
        return;
    }
    FindingSide odd = side_of(schedule, row);
    FindingSide usual = side_of(schedule, usual_row(finding, row));
    if (odd.of->checked && finding->kind == FINDING_MISSING_COLLECTIVE) {
        finding->message = report_text(
            report, "%s %s in the check that TORCH_DISTRIBUTED_DEBUG=DETAIL puts before %s, and %s never %s",
            ranks_phrase(&row->ranks).text, ranks_agree(&row->ranks, "waits", "wait"), noun_for(odd).text,
            ranks_phrase(&finding->absent).text, ranks_agree(&finding->absent, "comes", "come"));
    }
    if (odd.of->purpose == FOR_COMPUTE && usual.of->purpose == FOR_COMPUTE) {
        return;
    }
    const char *advice = advice_for(odd, usual);
    finding->advice = advice ? advice : finding->advice;
    // Where the nouns are alike, or ranks are left out, the plain message says more.
    if (usual.row && finding->rows.count == 2 && strcmp(noun_for(odd).text, noun_for(usual).text) != 0) {
        finding->message = report_text(report, "%s, which meets %s on %s%s", deed_of(report, odd), noun_for(usual).text,
                                       ranks_phrase(&usual.row->ranks).text,
                                       finding->culprits.count ? "" : "; no majority shows which is right");
    } else if (finding->kind == FINDING_MISSING_COLLECTIVE && finding->rows.count == 2 && row->culprit &&
               !odd.of->checked) {
        const Ranks *absent = &finding->rows.items[row == finding->rows.items].ranks;
        finding->message = report_text(report, "%s, which %s never %s", deed_of(report, odd), ranks_phrase(absent).text,
                                       ranks_agree(absent, "joins", "join"));
    }
}
