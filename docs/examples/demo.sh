#!/usr/bin/env bash
# Runs both main pipelines on the simulated sources. `./run demo` passes the folder for the output.
set -euo pipefail
mkdir -p "$1"
cd "$1"

launch() {
    printf '\n$ gst-launch-1.0 -q %s\n' "$*"
    # The pipe is needed because fdsink seeks to the start if standard output is a file.
    gst-launch-1.0 -q "$@" | cat
}

echo "== Shape matching: a model and a scene from the simulated camera, then the search"
launch pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! filesink location=part.png
launch pm2dtestsrc num-buffers=1 ! pngenc ! filesink location=scene.png
launch filesrc location=scene.png ! decodebin ! videoconvert ! pm2dspread ! \
    pm2dmatch model=part.png ! resultjson ! fdsink
launch filesrc location=scene.png ! decodebin ! videoconvert ! pm2dspread ! \
    pm2dmatch model=part.png ! pm2doverlay ! videoconvert ! pngenc ! filesink location=matches.png

echo
echo "== Detector frames: 60 from the simulated detector, compressed, then folded"
launch detectortestsrc num-buffers=60 ! bslz4encode ! hdf5sink location=frames.h5
launch hdf5src location=frames.h5 ! framefold ! shadowfind ! tee name=projection \
    projection. ! queue ! hdf5sink location=projection.h5 \
    projection. ! queue ! resultjson ! fdsink \
    projection. ! queue ! scalarview colormap=inferno ! pngenc ! filesink location=projection.png

printf '\nPictures:\n  %s\n  %s\n' "$PWD/matches.png" "$PWD/projection.png"
