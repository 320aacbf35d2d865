// Repairs to how the job is set up, and for waits that are merely long.
#include "analysis/fixes/repairs.h"
#include "models/rules.h"

static void raise_timeout(Repairer *repairer) {
    // With a quarter to spare: the real wait will not be quite the simulated one.
    Time needed = repairer->finding->timeout_needed;
    long long seconds = (needed + needed / 4 + SECOND - 1) / SECOND;
    Draft *draft = repairer->draft;
    edit_setting(&repairer->edits, "timeout", draft_format(draft, "%llds", seconds));
    propose(repairer,
            (Repair){"timeout", REPAIR_KEEPS_WORK, "Raise the timeout",
                     draft_format(draft, "dist.init_process_group(timeout=timedelta(seconds=%lld))", seconds)});
}

static void work_in_background(Repairer *repairer) {
    Draft *draft = repairer->draft;
    Time limit = settings_timeout(&repairer->schedule->settings, false);
    const char *thread = unused_name(draft, "background");
    for (int clause = 0; (size_t)clause < draft->outline.clauses.count; clause++) {
        if (!is_a(draft, clause, "cpu") || enclosing(draft, clause, "if") == NONE) {
            continue;
        }
        const Expr *formula = draft->outline.words.items[branch_of(draft, clause, 0)->first + 1].formula;
        Value time;
        Error ignored;
        if (formula && !formula->varies &&
            expr_time(formula, &(Scope){.world = repairer->schedule->world}, &time, &ignored) &&
            time.whole + time.spread > limit / 2) {
            edit_replace(&repairer->edits, clause,
                         draft_format(draft, "thread %s { %s }", thread, clause_text(draft, clause)));
        }
    }
    propose(repairer, (Repair){"background", REPAIR_CHANGES_WORK,
                               "Do the slow work in a background thread, if no rank needs its result at once",
                               "threading.Thread(target=...).start(), or torch.distributed.checkpoint.async_save"});
}

static void change(Repairer *repairer, const char *key, const char *value, Repair repair) {
    edit_setting(&repairer->edits, key, value);
    propose(repairer, repair);
}

void propose_for_settings(Repairer *repairer) {
    const Settings *settings = &repairer->schedule->settings;
    FindingKind kind = repairer->finding->kind;
    if (kind == FINDING_TIMEOUT) {
        raise_timeout(repairer);
        work_in_background(repairer);
    }
    if (kind == FINDING_ORDER && barriers_fall_through(settings)) {
        change(repairer, "set_device", "yes",
               (Repair){"set_device", REPAIR_KEEPS_WORK, "Set the device",
                        "torch.cuda.set_device(local_rank), before init_process_group"});
        change(repairer, "torch", "2.5",
               (Repair){"upgrade", REPAIR_KEEPS_WORK, "Use PyTorch 2.5 or later", "pip install 'torch>=2.5'"});
    }
    if ((kind == FINDING_CYCLE || kind == FINDING_MISSING_COLLECTIVE) && settings->init == INIT_LAZY) {
        change(repairer, "init", "eager",
               (Repair){"eager_init", REPAIR_KEEPS_WORK, "Make the communicators at the start",
                        "dist.init_process_group(device_id=torch.device(\"cuda\", local_rank))"});
    }
    if (kind == FINDING_CYCLE && settings->launch_blocking) {
        change(repairer, "launch_blocking", "no",
               (Repair){"no_launch_blocking", REPAIR_KEEPS_WORK, "Let the host run ahead of the GPU",
                        "unset CUDA_LAUNCH_BLOCKING"});
    }
}
