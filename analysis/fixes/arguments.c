// Repairs that give every rank the same size, dtype, root, reduce op or number of rounds.
#include "analysis/fixes/repairs.h"
#include "traces/printer/words.h"

typedef struct {
    int64_t least, most;
    int64_t usual; // Most ranks', if they clearly have one; otherwise the least.
} ValueRange;

// False unless the formula at the word depends on the rank, and on nothing else.
static bool values_over_ranks(const Repairer *repairer, int word, ValueRange *values) {
    const Expr *formula = repairer->draft->outline.words.items[word].formula;
    if (!formula || !expr_mentions(formula, EXPR_RANK) || expr_mentions(formula, EXPR_VARIABLE) ||
        expr_mentions(formula, EXPR_STORED)) {
        return false;
    }
    *values = (ValueRange){INT64_MAX, INT64_MIN, 0};
    int world = repairer->schedule->world;
    for (int rank = 0, lead = 0; rank < world; rank++) {
        int64_t value = 0;
        Error ignored;
        if (!expr_size(formula, &(Scope){.rank = rank, .world = world}, &value, &ignored)) {
            return false;
        }
        *values = (ValueRange){MIN(values->least, value), MAX(values->most, value), lead ? values->usual : value};
        lead += value == values->usual ? 1 : -1;
        values->usual = rank == world - 1 && lead <= 1 && world > 3 ? values->least : values->usual;
    }
    return values->least != values->most;
}

static void replace_formula(Repairer *repairer, int word, const char *text) {
    Draft *draft = repairer->draft;
    edit_words(&repairer->edits, word, word_after(&draft->outline, word), draft_format(draft, "%s", text));
}

static int size_word(const Draft *draft, int clause) {
    OpKind kind = operation_of(draft, clause);
    return kind == OP_OTHER || kind == OP_BARRIER ? NONE : branch_of(draft, clause, 0)->first + 1;
}

static int64_t fixed_size(const Repairer *repairer, int word) {
    const Expr *formula = repairer->draft->outline.words.items[word].formula;
    int64_t bytes = NONE;
    Error ignored;
    return formula && !formula->varies &&
                   expr_size(formula, &(Scope){.world = repairer->schedule->world}, &bytes, &ignored)
               ? bytes
               : NONE;
}

// Only one call that the ranks make differently can be made alike. Calls that merely meet are other tensors, and
// matching their arguments would hide the hang and mix up the data.
static bool are_one_call(Repairer *repairer) {
    Draft *draft = repairer->draft;
    int first = repairer->clauses.items[0];
    vec_each (clause, &repairer->clauses) {
        const Position *one = &draft->positions[first];
        const Position *other = &draft->positions[*clause];
        bool are_twins =
            one->parent == other->parent && one->place == other->place && same_option(draft, first, *clause, "label");
        if (size_word(draft, *clause) == NONE || !are_twins) {
            return false;
        }
    }
    return true;
}

static void pad(Repairer *repairer) {
    enum { MOST_PADDING = 64 };
    int64_t largest = 0;
    ValueRange values;
    vec_each (clause, &repairer->clauses) {
        int word = size_word(repairer->draft, *clause);
        int64_t size = values_over_ranks(repairer, word, &values) ? values.most : fixed_size(repairer, word);
        largest = MAX(largest, size);
    }
    vec_each (clause, &repairer->clauses) {
        int word = size_word(repairer->draft, *clause);
        int64_t size = fixed_size(repairer, word);
        // A scalar beside a large tensor is no short copy of it.
        if (largest && size != largest && (size == NONE || size >= largest / MOST_PADDING)) {
            replace_formula(repairer, word, exact_size(largest).text);
        }
    }
    propose(repairer,
            (Repair){"pad", REPAIR_CHANGES_WORK, "Pad the tensor to one size on every rank",
                     "torch.nn.functional.pad, to a size that is fixed or agreed with dist.all_reduce(size, op=MAX)"});
}

static void match_option(Repairer *repairer, const char *key, Repair repair) {
    Draft *draft = repairer->draft;
    int model = vec_last(&repairer->clauses);
    int word = option_word(draft, model, key);
    ValueRange values;
    const char *value = word != NONE && values_over_ranks(repairer, word + 2, &values)
                            ? draft_format(draft, "%lld", (long long)values.usual)
                            : option_text(draft, model, key);
    vec_each (clause, &repairer->clauses) {
        edit_option(&repairer->edits, *clause, key, value);
    }
    propose(repairer, repair);
}

static void equalise_rounds(Repairer *repairer, int loop) {
    const Draft *draft = repairer->draft;
    const Branch *words = branch_of(draft, loop, 0);
    ValueRange values;
    bool cuts = true;
    for (int word = words->first + 1; word < words->end; word = word_after(&draft->outline, word)) {
        if (values_over_ranks(repairer, word, &values)) {
            bool is_end = word_after(&draft->outline, word) == words->end;
            // Dropping the last few batches is usual; dropping many is not.
            cuts = !is_end || 4 * values.least >= 3 * values.most;
            replace_formula(repairer, word,
                            phrase("%lld", (long long)(is_end && cuts ? values.least : values.most)).text);
        }
    }
    propose(
        repairer,
        (Repair){"equal_rounds", REPAIR_CHANGES_WORK, "Give every rank the same number of rounds",
                 cuts ? "DistributedSampler(drop_last=True), or dist.all_reduce(batches, op=MIN) before the loop"
                      : "DistributedSampler, which shares the data evenly, or dummy batches up to the longest rank's"});
}

// A collective that only some ranks call may be meant for a group of just those.
static void name_a_group(Repairer *repairer, int clause) {
    Draft *draft = repairer->draft;
    vec_each (declaration, &draft->outline.top) {
        if (is_a(draft, *declaration, "group") && communicates(draft, clause) && !option_text(draft, clause, "group")) {
            const char *group = clause_name(draft, *declaration);
            edit_option(&repairer->edits, clause, "group", group);
            propose(repairer, (Repair){"subgroup", REPAIR_CHANGES_WORK,
                                       draft_format(draft, "Call it on group %s, whose members all take part", group),
                                       draft_format(draft, "group=%s in the call", group)});
        }
    }
}

void propose_for_arguments(Repairer *repairer) {
    const Draft *draft = repairer->draft;
    FindingKind kind = repairer->finding->kind;
    if (!is_hang(repairer->finding) || !repairer->clauses.count) {
        return;
    }
    // The loop that leaves the ranks out of step can be over by the time that they meet.
    for (int loop = 0; (size_t)loop < draft->outline.clauses.count; loop++) {
        if (is_a(draft, loop, "repeat") || is_a(draft, loop, "for")) {
            equalise_rounds(repairer, loop);
        }
    }
    vec_each (clause, &repairer->clauses) {
        if (enclosing(draft, *clause, "if") != NONE && !is_message(operation_of(draft, *clause))) {
            name_a_group(repairer, *clause);
        }
    }
    if (repairer->story.count || !are_one_call(repairer)) {
        return;
    }
    if (kind == FINDING_SIZE_MISMATCH) {
        pad(repairer);
    } else if (kind == FINDING_DTYPE_MISMATCH) {
        match_option(repairer, "dtype",
                     (Repair){"same_dtype", REPAIR_KEEPS_WORK, "Use one dtype on every rank", "tensor.to(dtype)"});
    } else if (kind == FINDING_ROOT_MISMATCH) {
        match_option(repairer, "root",
                     (Repair){"same_root", REPAIR_KEEPS_WORK, "Name one root on every rank", "the same src= or dst="});
    } else if (kind == FINDING_REDUCE_OP_MISMATCH) {
        match_option(repairer, "op",
                     (Repair){"same_op", REPAIR_KEEPS_WORK, "Reduce alike on every rank", "the same op=dist.ReduceOp"});
    }
}
