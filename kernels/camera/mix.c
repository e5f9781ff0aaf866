/* The mixes of the fixed channels, and the choice of a mix for a picture. */
#include "camera/camera.h"

ReticleMix reticle_mix_of_channel(ReticleChannel channel)
{
    switch (channel) {
    case RETICLE_CHANNEL_RED:
        return (ReticleMix){1, 0, 0};
    case RETICLE_CHANNEL_GREEN:
        return (ReticleMix){0, 1, 0};
    case RETICLE_CHANNEL_BLUE:
        return (ReticleMix){0, 0, 1};
    default:
        return (ReticleMix){77.0F / 256, 150.0F / 256, 29.0F / 256};
    }
}

ReticleMix reticle_mix_choose(const ReticleImage planes[3], const ReticleImage *mask)
{
    return reticle_mix_of_channel(RETICLE_CHANNEL_LUMA);
}
