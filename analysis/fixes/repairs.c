#include "analysis/fixes/repairs.h"

void propose(Repairer *repairer, Repair repair) {
    if (repairer->edits.list.count) {
        vec_push(&repairer->proposals, (Proposal){repair, repairer->edits});
    }
    repairer->edits = (Edits){.draft = repairer->draft};
}

const char *on_stream(Draft *draft, const char *stream) {
    return stream && strcmp(stream, "main") != 0 ? draft_format(draft, " stream=%s", stream) : "";
}

const char *on_group_of(Draft *draft, int clause) {
    int parent = parent_of(draft, clause);
    const char *group = option_text(draft, is_a(draft, parent, "batch") ? parent : clause, "group");
    return group ? draft_format(draft, " group=%s", group) : "";
}
