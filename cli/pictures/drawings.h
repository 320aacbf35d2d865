// The pictures of one run, and the parts of its page.
#ifndef LOCKSTEP_CLI_PICTURES_DRAWINGS_H
#define LOCKSTEP_CLI_PICTURES_DRAWINGS_H

#include "cli/pictures/scene.h"

// perfetto.c: in the Trace Event format.
void print_trace_events(FILE *file, const Scene *scene);
// chart.c
void print_chart(Screen *screen, const Scene *scene);

// run_page.c: the data of the page of `check` and `run`. Each of the others gives one value of it.
void print_run_page(FILE *file, const Scene *scene);
// Into an object that is open. The site can be NULL.
void put_site(yajl_gen json, const Site *site);
// timeline.c
void put_timeline(yajl_gen json, const Scene *scene);
// heat.c
void put_heat(yajl_gen json, const Scene *scene);

#endif
