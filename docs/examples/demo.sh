#!/usr/bin/env bash
# Runs both main pipelines on the simulated sources. `./run demo` passes the folder for the output.
set -euo pipefail
mkdir -p "$1"
cd "$1"

# The pipe is needed because fdsink seeks to the start if standard output is a file.
launch() {
    gst-launch-1.0 -q "$@" | sed 's/^/  /'
}

echo "Shape matching: the parts that were found on a simulated belt"
launch pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! filesink location=part.png
launch pm2dtestsrc num-buffers=1 ! pngenc ! filesink location=scene.png
launch filesrc location=scene.png ! decodebin ! videoconvert ! pm2dspread ! \
    pm2dmatch model=part.png ! tee name=found \
    found. ! queue ! resulttext template='x {x:7.2f}   y {y:7.2f}   angle {angle:7.2f}   score {score:.2f}' ! fdsink \
    found. ! queue ! resultjson ! filesink location=matches.json \
    found. ! queue ! pm2doverlay ! videoconvert ! pngenc ! filesink location=matches.png

echo "Detector frames: a simulated run, compressed and then folded"
launch detectortestsrc num-buffers=60 ! bslz4encode ! hdf5sink location=frames.h5
summary='{projection.frames} frames folded, {projection.missing} missing; '
summary+='the beam stop shades {shadow.pixels} pixels'
launch hdf5src location=frames.h5 ! framefold ! shadowfind ! tee name=projection \
    projection. ! queue ! resulttext template="$summary" ! fdsink \
    projection. ! queue ! resultjson ! filesink location=projection.json \
    projection. ! queue ! hdf5sink location=projection.h5 \
    projection. ! queue ! scalarview colormap=inferno ! pngenc ! filesink location=projection.png

cat <<END

The whole results are in matches.json, projection.json and projection.h5, beside the pictures:
  $PWD/matches.png
  $PWD/projection.png
END
