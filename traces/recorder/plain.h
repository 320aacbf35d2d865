// A recording without its times and endings, which folds into a short schedule.
#ifndef LOCKSTEP_TRACES_RECORDER_PLAIN_H
#define LOCKSTEP_TRACES_RECORDER_PLAIN_H

// The recorder's files are read in that form if this is the key of the last override. No other format takes it.
#define PLAIN_RECORDING_KEY "--plain"

#endif
