/* The radial profile of a frame. */
#pragma once
