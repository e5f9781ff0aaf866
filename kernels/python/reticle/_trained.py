"""A trainer with the model that it has made, and its copies for other channels and top views."""

from ._camera import LUMA, Mix
from ._kernels import ffi, lib
from ._library import CData, call, create
from ._search import stored_settings


def new_trainer(function: CData, *arguments: object) -> CData:
    return create(function, lib.reticle_pm2d_trainer_free, *arguments)


def channel_mix(trainer: CData) -> Mix | None:
    weights = ffi.new("double[3]")
    if not lib.reticle_pm2d_trainer_channel_mix(trainer, weights):
        return None
    red, green, blue = ffi.new("float[3]", list(weights))
    return red, green, blue


class Trained:
    """It never changes, so any number of threads may share it."""

    def __init__(self, trainer: CData) -> None:
        self.trainer = trainer
        self.rectification = ffi.new("ReticlePm2dRectification *")
        self.model = create(lib.reticle_pm2d_trainer_train, lib.reticle_pm2d_model_free, trainer)
        self.info = lib.reticle_pm2d_model_info(self.model)
        self.mix = channel_mix(trainer) or LUMA
        self.settings = stored_settings(trainer)
        has_pictures = lib.reticle_pm2d_trainer_n_pictures(trainer) > 0
        self.pixel_aspect: float = (
            has_pictures and lib.reticle_pm2d_trainer_pixel_aspect(trainer)
        ) or 1.0

    def in_mix(self, mix: Mix) -> "Trained":
        """Return the model that the same pictures give in another mix of their colours."""
        n_planes = lib.reticle_pm2d_trainer_picture(self.trainer, 0, ffi.new("ReticleImage[3]"))
        if n_planes < 3 or mix == self.mix:
            return self
        trainer = new_trainer(lib.reticle_pm2d_trainer_copy, self.trainer)
        call(lib.reticle_pm2d_trainer_set_channel_mix, trainer, mix)
        return Trained(trainer)

    def rectified(self, mix: Mix, view: CData) -> "Trained":
        """Return the model for a search through a ReticleTopView."""
        trainer = new_trainer(lib.reticle_pm2d_trainer_rectify, self.trainer, view)
        call(lib.reticle_pm2d_trainer_set_channel_mix, trainer, mix)
        trained = Trained(trainer)
        trained.rectification[0] = lib.reticle_pm2d_rectification(self.trainer, trainer, view)
        return trained
