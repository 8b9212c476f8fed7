#!/bin/sh
# Usage: sublet submit checkpoint.sh STEPS COMMAND...
# Runs "COMMAND... N" for N from 1 to STEPS. After an eviction it goes on at the step that was cut short.
#SUBLET --class opportunistic --warn-signal USR1 --grace 30s
set -eu
steps=$1
shift
checkpoint=checkpoint-$SUBLET_JOB-$SUBLET_INDEX
step=1

# Renamed into place, so that a kill in the middle leaves the last checkpoint whole.
save() {
    echo "$step" >"$checkpoint.new"
    mv "$checkpoint.new" "$checkpoint"
}

if [ -e "$checkpoint" ]; then
    step=$(cat "$checkpoint")
    echo "resuming at step $step"
fi

# The warning reaches COMMAND too, and ends it. The shell then runs this.
trap 'save; echo "saved at step $step"; exit 1' USR1

while [ "$step" -le "$steps" ]; do
    "$@" "$step"
    step=$((step + 1))
    # A node that runs short very fast kills without a warning.
    [ $((step % 100)) -ne 0 ] || save
done
rm -f "$checkpoint"
echo "finished $steps steps"
