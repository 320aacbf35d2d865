#include "models/framework/framework.h"

Framework *framework_of(Schedule *schedule) {
    if (!schedule->framework) {
        schedule->framework = memory_zeroed(1, sizeof(Framework));
    }
    return schedule->framework;
}

void framework_free(Framework *framework) {
    if (!framework) {
        return;
    }
    vec_each (model, &framework->models) {
        vec_free(&model->layers);
        vec_free(&model->forks);
    }
    vec_each (call, &framework->calls) {
        vec_free(&call->layers);
    }
    vec_free(&framework->models);
    vec_free(&framework->calls);
    vec_free(&framework->site_roles);
    vec_free(&framework->troubles);
    map_free(&framework->by_site);
    free(framework);
}

const SiteRole *site_role(const Schedule *schedule, const Site *site) {
    int index = schedule->framework ? map_get(&schedule->framework->by_site, (uintptr_t)site) : NONE;
    return index == NONE ? NULL : &schedule->framework->site_roles.items[index];
}

bool call_names_layer(const ModelCall *call, int layer) {
    vec_each (named, &call->layers) {
        if (*named == layer) {
            return true;
        }
    }
    return false;
}
