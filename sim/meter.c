#include "sim/meter.h"

void meter_change(Meter *meter, Activity activity, int change, Time now) {
    Figures *figures = &meter->figures;
    Time elapsed = now - meter->last_change;
    meter->last_change = now;
    figures->compute += meter->computing > 0 ? elapsed : 0;
    if (meter->communicating > 0) {
        figures->comm += elapsed;
        figures->overlapped += meter->computing > 0 ? elapsed : 0;
        figures->wait += meter->waiting > 0 ? elapsed : 0;
    }

    meter->computing += activity == ACTIVITY_COMPUTE || activity == ACTIVITY_HOST_COMPUTE ? change : 0;
    meter->communicating += activity == ACTIVITY_COMM || activity == ACTIVITY_HOST_COMM ? change : 0;
    meter->waiting += activity == ACTIVITY_WAIT ? change : 0;
    if (activity == ACTIVITY_COMPUTE || activity == ACTIVITY_COPY || activity == ACTIVITY_COMM) {
        if (!meter->gpu_used) {
            meter->gpu_used = true;
            meter->gpu_begin = now;
        }
        figures->gpu_span = now - meter->gpu_begin;
    }
}
