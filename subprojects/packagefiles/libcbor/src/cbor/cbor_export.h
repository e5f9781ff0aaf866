#pragma once

#define CBOR_EXPORT
