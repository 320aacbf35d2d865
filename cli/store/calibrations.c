#include "cli/store/calibrations.h"

#include "cli/store/runs.h"

static void store_point(Database *database, int64_t run, const Calibration *calibration, const Point *point) {
    Site site = {.file = calibration->measurements.sweeps.items[point->sweep].site.file, .line = point->line};
    store_measurement(database, run,
                      (Measured){.quantity = op_info(point->kind)->name,
                                 .measured = time_scale(1, point->time),
                                 .predicted = time_scale(1, point->modelled),
                                 .held_out = point->held_out > 0 ? time_scale(1, point->held_out) : NONE,
                                 .rank = NONE,
                                 .bytes = point->bytes,
                                 .nodes = point->placement.nodes,
                                 .ranks = point->placement.ranks,
                                 .site = &site});
}

bool store_calibration(const Options *options, const Calibration *calibration, Error *error) {
    const char *path = option_value(options, &FLAG_DB);
    if (!path) {
        return true;
    }
    Provenance provenance = provenance_of(options, &calibration->measurements.files, NULL);
    Database database;
    database_begin(&database, path, error);
    int64_t run = store_run(&database, &provenance, NULL);
    Accuracy unseen = calibration->unseen_sizes;
    database_do(&database, "UPDATE runs SET summary = ? WHERE id = ?", "sl",
                unseen.count ? phrase("the median error on unseen sizes is %.1f%%", 100 * unseen.median).text : NULL,
                run);
    vec_each (point, &calibration->points) {
        store_point(&database, run, calibration, point);
    }
    for (size_t i = 0; i < calibration->outliers.count; i++) {
        database_do(&database, "INSERT INTO findings (run, finding, kind, message) VALUES (?, ?, 'outlier', ?)", "lis",
                    run, (int)i + 1, calibration->outliers.items[i].message);
    }
    store_notes(&database, run, &calibration->warnings);
    provenance_free(&provenance);
    return database_close(&database);
}
