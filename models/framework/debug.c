// TORCH_DISTRIBUTED_DEBUG=DETAIL gives each group a twin on Gloo, where the hosts compare every collective before they
// issue it. One barrier stands for that exchange, and the collective itself then shows any difference.
#include "models/framework/builder.h"

static int make_twin(Schedule *schedule, int family) {
    const char *name = arena_format(&schedule->arena, "%s (DETAIL)", schedule->families.items[family].name);
    int twin = schedule_add_family(schedule, name);
    for (int rank = 0; rank < schedule->world; rank++) {
        Membership own = schedule_membership(schedule, family, rank);
        if (own.group != NONE && own.member == 0) {
            Group group = schedule->groups.items[own.group];
            group.name = name;
            group.on_host = true;
            schedule_enrol(schedule, twin, (int)vec_push(&schedule->groups, group));
        }
    }
    return twin;
}

void build_debug_check(Builder *builder, const Statement *collective) {
    Schedule *schedule = builder->schedule;
    if (!schedule->settings.debug_detail || is_message(collective->operation.kind)) {
        return;
    }
    int *twin = &builder->twins[collective->family];
    *twin = *twin ? *twin : make_twin(schedule, collective->family);

    Site *site = arena_copy(&schedule->arena, collective->operation.site, sizeof(Site));
    site->issuer = "TORCH_DISTRIBUTED_DEBUG";
    const SiteRole *checked = site_role(schedule, collective->operation.site);
    note_site_role(builder, site, checked ? checked->purpose : FOR_COMPUTE, checked ? checked->layer : NULL);
    vec_last(&builder->framework->site_roles).checked = op_info(collective->operation.kind)->name;
    const Formulas *written = collective->formulas;
    Formulas formulas = {.written = written->written, .end_line = written->end_line, .end_column = written->end_column};
    Statement check = statement_of(STMT_COMMUNICATE, site);
    check.formulas = arena_copy(&schedule->arena, &formulas, sizeof formulas);
    check.operation.kind = OP_BARRIER;
    check.operation.dtype = DTYPE_FLOAT32;
    check.family = *twin;
    check.stream = MAIN_STREAM;
    build_copy(builder, check);
}
