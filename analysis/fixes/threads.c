// Repairs for threads that get ahead of each other, or wait for each other.
#include "analysis/fixes/repairs.h"

// The words after a group's name, less its backend.
static const char *members_of(Draft *draft, const char *group) {
    vec_each (clause, &draft->outline.top) {
        if (group && is_a(draft, *clause, "group") && strcmp(clause_name(draft, *clause), group) == 0) {
            const Branch *words = branch_of(draft, *clause, 0);
            int backend = option_word(draft, *clause, "backend");
            return draft_text(draft, extent_of_words(draft, words->first + 2, backend == NONE ? words->end : backend));
        }
    }
    return "= all";
}

static bool shares_group(Draft *draft, int clause, int operation) {
    return (communicates(draft, clause) || is_a(draft, clause, "model")) &&
           !is_a(draft, parent_of(draft, clause), "batch") && same_option(draft, clause, operation, "group");
}

static bool has_own_group(Draft *draft, int thread, int operation) {
    for (int clause = 0; (size_t)clause < draft->outline.clauses.count; clause++) {
        if (!is_inside(draft, clause, thread) && shares_group(draft, clause, operation)) {
            return false;
        }
    }
    return true;
}

static void give_own_group(Workshop *workshop, int thread, int operation, bool on_gloo) {
    Draft *draft = workshop->draft;
    const char *shared = option_text(draft, operation, "group");
    const char *own = unused_name(draft, draft_format(draft, "%s_group", clause_name(draft, thread)));
    edit_declare(&workshop->edits,
                 draft_format(draft, "group %s %s%s", own, members_of(draft, shared), on_gloo ? " backend=gloo" : ""));
    for (int clause = thread + 1; (size_t)clause < draft->outline.clauses.count && is_inside(draft, clause, thread);
         clause++) {
        if (shares_group(draft, clause, operation)) {
            edit_option(&workshop->edits, clause, "group", own);
        }
    }
    propose(workshop, (Repair){"own_group", REPAIR_KEEPS_WORK,
                               draft_format(draft, "Give thread %s a group of its own%s", clause_name(draft, thread),
                                            on_gloo ? ", on Gloo" : ""),
                               draft_format(draft, "%s = dist.new_group(%s) on every rank, and group=%s in the thread",
                                            own, on_gloo ? "backend=\"gloo\"" : "", own)});
}

// Before the statement that holds its rival, so that what lies between them still overlaps with it.
static void join_first(Workshop *workshop, int thread) {
    Draft *draft = workshop->draft;
    int before = NONE;
    for (int next = thread; before == NONE && (next = sibling(draft, next, 1)) != NONE;) {
        vec_each (clause, &workshop->clauses) {
            before = is_inside(draft, *clause, next) && !is_a(draft, next, "join") ? next : before;
        }
    }
    const char *name = clause_name(draft, thread);
    const char *join = draft_format(draft, "join %s", name);
    Repair repair = {"join", REPAIR_KEEPS_WORK, draft_format(draft, "Let thread %s finish first", name),
                     draft_format(draft, "%s.join()", name)};
    if (before != NONE) {
        edit_before(&workshop->edits, before, join);
        propose(workshop, repair);
    }
    edit_after(&workshop->edits, thread, join);
    propose(workshop, repair);
}

static void swap_locks(Workshop *workshop, int inner, int outer) {
    Draft *draft = workshop->draft;
    int words[] = {branch_of(draft, inner, 0)->first + 1, branch_of(draft, outer, 0)->first + 1};
    edit_words(&workshop->edits, words[0], words[0] + 1, clause_name(draft, outer));
    edit_words(&workshop->edits, words[1], words[1] + 1, clause_name(draft, inner));
    propose(workshop,
            (Repair){"lock_order", REPAIR_KEEPS_WORK, "Take the locks in one order in every thread",
                     draft_format(draft, "with %s, %s:", clause_name(draft, inner), clause_name(draft, outer))});
}

static bool can_block(const Draft *draft, int clause) {
    return communicates(draft, clause) || is_a(draft, clause, "sync") || is_a(draft, clause, "wait") ||
           is_a(draft, clause, "join") || is_a(draft, clause, "lock");
}

// The one that holds the lock is not in the finding, so each block of that lock is tried.
static void block_outside(Workshop *workshop, const char *name) {
    Draft *draft = workshop->draft;
    for (int lock = (int)draft->outline.clauses.count - 1; lock >= 0; lock--) {
        if (!is_a(draft, lock, "lock") || strcmp(clause_name(draft, lock), name) != 0) {
            continue;
        }
        const IntVec *children = &branch_of(draft, lock, 0)->children;
        if (!children->count || !can_block(draft, vec_last(children))) {
            continue;
        }
        if (children->count == 1) {
            edit_unwrap(&workshop->edits, lock, 0);
        } else {
            edit_remove(&workshop->edits, vec_last(children));
            edit_after(&workshop->edits, lock, clause_text(draft, vec_last(children)));
        }
        propose(workshop, (Repair){"release_lock", REPAIR_KEEPS_WORK,
                                   draft_format(draft, "Do not hold lock %s across a call that blocks", name),
                                   draft_format(draft, "the call outside 'with %s:'", name)});
    }
}

static void propose_around(Workshop *workshop, int clause) {
    Draft *draft = workshop->draft;
    int thread = enclosing(draft, clause, "thread");
    int operation = is_a(draft, parent_of(draft, clause), "batch") ? parent_of(draft, clause) : clause;
    if (thread != NONE && is_hang(workshop->finding) && communicates(draft, operation) &&
        !has_own_group(draft, thread, operation)) {
        give_own_group(workshop, thread, operation, false);
        give_own_group(workshop, thread, operation, true);
    }
    if (is_a(draft, clause, "lock") && workshop->finding->kind == FINDING_CYCLE) {
        if (enclosing(draft, clause, "lock") != NONE) {
            swap_locks(workshop, clause, enclosing(draft, clause, "lock"));
        }
        block_outside(workshop, clause_name(draft, clause));
    }
    if (thread != NONE) {
        join_first(workshop, thread);
    }
}

void propose_for_threads(Workshop *workshop) {
    vec_each (clause, &workshop->clauses) {
        propose_around(workshop, *clause);
    }
    vec_each (clause, &workshop->story) {
        propose_around(workshop, *clause);
    }
}
