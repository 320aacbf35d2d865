// A witness in the user's lines: who took which branch, and who got ahead.
#include "analysis/search/explore.h"
#include "analysis/standstill/diagnosis.h"

typedef struct {
    const Schedule *schedule;
    const Statement *statements;
    Report *report;
    VEC(Row) rows;
    Map by_content;
} Teller;

// With a rank of NONE, all do it.
static void tell(Teller *teller, int rank, Phrase action, const Site *site) {
    size_t index = map_number(&teller->by_content, hash_bytes(action.text, strlen(action.text)) + (uintptr_t)site);
    if (index == teller->rows.count) {
        vec_push(&teller->rows, (Row){.action = report_text(teller->report, "%s", action.text), .site = site});
    }
    for (int each = MAX(rank, 0); each <= (rank == NONE ? teller->schedule->world - 1 : rank); each++) {
        vec_push(&teller->rows.items[index].ranks, each);
    }
}

static const Site *site_at(const Teller *teller, int statement) {
    return teller->statements[statement].operation.site;
}

static void tell_pick(Teller *teller, const Pick *pick) {
    const Schedule *schedule = teller->schedule;
    int threads = (int)schedule->threads.count / schedule->world;
    int at = schedule->choices.items[pick->choice];
    int rank = pick->thread == NONE ? NONE : pick->thread / threads;
    if (teller->statements[at].kind == STMT_MAYBE) {
        Phrase when = pick->pass > 1 ? phrase(", on pass %lld", (long long)pick->pass) : (Phrase){""};
        tell(teller, rank, phrase("this branch is %s%s", pick->option ? "taken" : "not taken", when.text),
             site_at(teller, at));
        return;
    }
    int item = at + 1;
    int64_t picks_a_pass = -1;
    for (int each = at + 1; each < teller->statements[at].jump; each = teller->statements[each].jump + 1) {
        item = ++picks_a_pass == pick->option ? each : item;
    }
    int64_t pass = (pick->pass - 1) / MAX(picks_a_pass, 1) + 1;
    int64_t place = (pick->pass - 1) % MAX(picks_a_pass, 1) + 1;
    tell(teller, rank,
         phrase("this comes %s in its any_order%s",
                place == 1 ? "first" : phrase("at place %lld", (long long)place).text,
                pass > 1 ? phrase(", on pass %lld", (long long)pass).text : ""),
         site_at(teller, item));
}

static uint64_t rivalry_of(const Turn *turn) {
    return key_of_pair(MIN(turn->statement, turn->rival_statement), MAX(turn->statement, turn->rival_statement));
}

static void tell_turn(Teller *teller, const Turn *turn) {
    tell(teller, turn->rank,
         phrase("%s gets here before %s gets to %s", describe_thread(teller->schedule, turn->thread).text,
                describe_thread(teller->schedule, turn->rival).text,
                describe_site(site_at(teller, turn->rival_statement)).text),
         site_at(teller, turn->statement));
}

// Each thread that overtakes another, and where it goes the usual way at the same two lines. If none overtakes, each
// rank's last close call.
static void tell_turns(Teller *teller, const SearchPath *trace) {
    Map overtaken = {0};
    Map ranks = {0};
    vec_each (turn, &trace->turns) {
        if (turn->overtakes) {
            tell_turn(teller, turn);
            map_put(&overtaken, rivalry_of(turn), 0);
            map_put(&ranks, turn->rank, 0);
        }
    }
    for (size_t i = trace->turns.count; i-- > 0;) {
        const Turn *turn = &trace->turns.items[i];
        if (turn->rival != NONE && map_get(&ranks, turn->rank) == NONE &&
            (!overtaken.count || map_get(&overtaken, rivalry_of(turn)) != NONE)) {
            tell_turn(teller, turn);
            map_put(&ranks, turn->rank, 0);
        }
    }
    map_free(&overtaken);
    map_free(&ranks);
}

static void tell_times(Teller *teller, const Draws *times) {
    if (!times->extremes) {
        tell(teller, NONE, phrase("times are drawn as with --seed %llu", (unsigned long long)times->seed), NULL);
        return;
    }
    for (int rank = 0; rank < teller->schedule->world; rank++) {
        bool odd = times->has_odd && (rank & times->odd_mask) == times->odd_bits;
        const char *extreme = times->slow != odd ? "longest" : "shortest";
        tell(teller, rank,
             odd && times->odd_on_host_only
                 ? phrase("the host's drawn times are at their %s, and the GPU's not", extreme)
                 : phrase("drawn times are at their %s", extreme),
             NULL);
    }
}

static void tell_head_starts(Teller *teller, const Draws *times) {
    const Schedule *schedule = teller->schedule;
    for (int rank = 0; rank < schedule->world; rank++) {
        if (times->slow != ((rank & times->odd_mask) == times->odd_bits)) {
            tell(teller, rank, phrase("a new thread gets ahead of the one that starts it"),
                 site_at(teller, schedule->slots.items[1].start));
        }
    }
}

static void tell_lateness(Teller *teller, const Lateness *late, const Finding *finding) {
    const Site *site = NULL;
    vec_each (row, &finding->rows) {
        site = row->site; // The overtaken rank's is the last.
    }
    tell(teller, late->rank,
         phrase("the host is %s late here%s", format_time(late->delay).text,
                late->pass > 1 ? phrase(", on pass %lld", (long long)late->pass).text : ""),
         site);
}

// Calls that meet by accident are each right in themselves, so the advice is about the accident.
static const char *advice_on_accident(const Teller *teller, const Witness *witness) {
    if (!witness->picks.count) {
        return "Two threads issue collectives on one group, and can do so in another order on each rank. A lock keeps "
               "them apart but does not order them. Give the thread a group of its own, or join it first.";
    }
    if (teller->statements[teller->schedule->choices.items[witness->picks.items[0].choice]].kind == STMT_MAYBE) {
        return "Each rank decides this branch on its own data, and it changes which collectives follow. Agree on it "
               "first with an all_reduce of the flag, or issue the same collectives either way.";
    }
    return "Collectives meet by their order alone, and each rank has an order of its own here. Issue them in one "
           "order on every rank. A group for each is not enough, since NCCL's kernels can block each other.";
}

// A wrapper's collectives have advice of their own.
static bool is_accident(const Finding *finding) {
    bool is_users = finding->kind <= FINDING_MISSING_COLLECTIVE;
    vec_each (row, &finding->rows) {
        is_users &= !row->site || !row->site->issuer;
    }
    return is_users;
}

void tell_story(const Schedule *schedule, const Witness *witness, const SearchPath *trace, Report *report,
                size_t first) {
    if (first == report->findings.count) {
        return;
    }
    Teller teller = {.schedule = schedule, .statements = schedule->programs.items[0].statements, .report = report};
    vec_each (pick, &witness->picks) {
        tell_pick(&teller, pick);
    }
    if (trace) {
        tell_turns(&teller, trace);
    }
    if (schedule->draws_times && report->findings.items[first].kind == FINDING_TIMEOUT) {
        tell_times(&teller, &witness->times);
    }
    if (schedule->slots.count && witness->times.has_odd) {
        tell_head_starts(&teller, &witness->times);
    }
    if (witness->late.pass) {
        tell_lateness(&teller, &witness->late, &report->findings.items[first]);
    }
    vec_each (row, &teller.rows) {
        ranks_tidy(&row->ranks);
    }
    const Row *rows = report_keep_rows(report, teller.rows.items, teller.rows.count);
    vec_each (row, &teller.rows) {
        vec_free(&row->ranks);
    }
    Text text = {0};
    witness_write(witness, schedule, &text);
    Story story = {arena_take_text(&report->arena, &text), rows, teller.rows.count};
    const Story *kept = arena_copy(&report->arena, &story, sizeof story);
    for (size_t i = first; i < report->findings.count; i++) {
        Finding *finding = &report->findings.items[i];
        finding->story = kept;
        finding->advice =
            kept->row_count && is_accident(finding) ? advice_on_accident(&teller, witness) : finding->advice;
    }
    vec_free(&teller.rows);
    map_free(&teller.by_content);
}

// By halves, then quarters, and so on, so that one pick among thousands is found in a few runs.
bool shorten_witness(Check *check, Witness *witness, bool (*fails)(const Trial *trial)) {
    enum { MOST_STATEMENTS = 20 * 1000 * 1000 };
    int64_t statements = 0;
    bool sound = true;
    for (size_t span = witness->picks.count; sound && span; span = span == 1 ? 0 : (span + 1) / 2) {
        for (size_t first = 0; sound && first < witness->picks.count && statements < MOST_STATEMENTS;) {
            Witness shorter = witness_without(witness, first, first + span);
            Trial trial;
            sound = trial_run(check->schedule, conditions_of(&shorter), &trial, check->error);
            statements += trial.statements + (int64_t)witness->picks.count;
            if (sound && fails(&trial)) {
                witness_free(witness);
                *witness = shorter;
            } else {
                witness_free(&shorter);
                first += span;
            }
            trial_free(&trial);
        }
    }
    return sound;
}
