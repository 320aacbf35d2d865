// Makes a predicted race happen: the earlier access is held back on its stream, and the later one should overtake it.
#include "analysis/standstill/diagnosis.h"
#include "validate/validation.h"

// The two lines may be in a loop, and race only in a later iteration.
enum { MOST_DELAYS = 8 };

static const Race *predicted_race(const Forecast *forecast) {
    vec_each (finding, &forecast->likely.findings) {
        if (finding->race && finding->race->kind == RACE_UNORDERED) {
            return finding->race;
        }
    }
    return NULL;
}

void stage_race(Validation *validation) {
    Forecast *forecast = &validation->forecast;
    const Race *race = validation->race = validation->request.witness ? predicted_race(forecast) : NULL;
    if (!race) {
        return;
    }
    RankPlan *own = &validation->plan.ranks[race->rank];
    Time delay = time_add(forecast->longest, 100 * MILLISECOND);
    int delays = 0;
    vec_each (use, &own->uses) {
        Action *action = &own->script.actions.items[use->action];
        if (use->range.site == race->first.site && !action->latency && delays++ < MOST_DELAYS) {
            action->latency = delay;
            forecast->longest = time_add(forecast->longest, delay);
        }
    }
}

static bool conflict(const BufferUse *a, const BufferUse *b) {
    return a->buffer == b->buffer && (a->writes || b->writes) && a->first < b->end && b->first < a->end;
}

// As far as the next `free`, after which the name stands for another tensor.
static const PlannedUse *find_overtaker(const RankPlan *own, const Journal *journal, const PlannedUse *held,
                                        const Site *site) {
    const Time doubt = MILLISECOND;
    const PlannedUse *last = own->uses.items + own->uses.count;
    int action = held->action;
    for (const PlannedUse *use = held + 1; use < last; use++) {
        for (; action < use->action; action++) {
            if (own->script.actions.items[action].kind == PRIM_FREE &&
                own->script.actions.items[action].object == held->range.buffer) {
                return NULL;
            }
        }
        if (use->range.site == site && use->action != held->action && conflict(&held->range, &use->range) &&
            journal->entries.items[use->action].begin + doubt < journal->entries.items[held->action].end) {
            return use;
        }
    }
    return NULL;
}

const char *observed_race(Validation *validation) {
    const Race *race = validation->race;
    const RankPlan *own = &validation->plan.ranks[race->rank];
    const Journal *journal = &validation->team.members[race->rank].journal;
    vec_each (held, &own->uses) {
        bool delayed = held->range.site == race->first.site && own->script.actions.items[held->action].latency;
        const PlannedUse *overtaker = delayed ? find_overtaker(own, journal, held, race->second.site) : NULL;
        if (overtaker) {
            return arena_format(
                &validation->arena, "on rank %d, the %s of %s at %s began before the %s at %s had ended", race->rank,
                overtaker->range.writes ? "write" : "read", validation->schedule.buffers.items[held->range.buffer],
                describe_site(race->second.site).text, held->range.writes ? "write" : "read",
                describe_site(race->first.site).text);
        }
    }
    return NULL;
}
