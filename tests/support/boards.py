"""Checkerboards and robot points, as the kit's camera sees them at half of its resolution."""

import cv2
import numpy as np

from kit import make_cell

WIDTH, HEIGHT = 640, 512
UNTIL = (cv2.TERM_CRITERIA_COUNT, 12, 0)


class Cell:
    def __init__(self, seed=1, distortion=None):
        self.rng = np.random.default_rng(seed)
        camera = make_cell.random_camera(self.rng)
        self.matrix = np.diag([0.5, 0.5, 1]) @ camera.matrix
        self.distortion = camera.distortion if distortion is None else np.array(distortion, float)
        self.distance = camera.matrix[0, 0] * 0.17
        self.plane = make_cell.plane_pose(self.rng, 20, self.distance)
        self.rays = self.rays_of(np.stack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT)), -1))

    def rays_of(self, pixels):
        column = pixels.reshape(-1, 1, 2).astype(float)
        flat = cv2.undistortPointsIter(column, self.matrix, self.distortion, None, None, UNTIL)
        return cv2.convertPointsToHomogeneous(flat).reshape(*pixels.shape[:-1], 3)

    def world_of(self, pixels):
        """Return the true points of the work plane, as x + iy."""
        return make_cell.seen_points(self.rays_of(pixels), self.plane)

    def picture(self, pose, turn=0.0, bend=0.0):
        points = make_cell.seen_points(self.rays, pose)
        return make_cell.render_board(self.rng, points + bend * points.real**2 * 1j, turn)

    def view(self, index, shift=45, **choices):
        """Return a tilted board. Successive views go round the middle of the frame."""
        pose = make_cell.plane_pose(self.rng, self.rng.uniform(20, 40), 1.1 * self.distance)
        pose[:2, 2] = shift * np.cos(2.4 * index), 0.8 * shift * np.sin(2.4 * index)
        return self.picture(pose, self.rng.uniform(-0.3, 0.3), **choices)

    def write(self, folder, n_views=7):
        """Write plane.png, views/ and pairs.csv."""
        (folder / "views").mkdir()
        cv2.imwrite(str(folder / "plane.png"), self.picture(self.plane))
        for index in range(n_views):
            cv2.imwrite(str(folder / "views" / f"{index}.png"), self.view(index))
        header = "pixel_x,pixel_y,world_x,world_y"
        np.savetxt(folder / "pairs.csv", self.pairs(), "%.4f", ",", header=header, comments="")

    def write_part(self, folder):
        """Write part.dxf, and frame-0000.png with one good part in the middle of the plane."""
        part = make_cell.random_part(self.rng)
        (folder / "part.dxf").write_text(make_cell.drawing_dxf(part))
        points = make_cell.seen_points(self.rays, self.plane)
        frame = make_cell.photograph(
            self.rng, 60 + 120 * make_cell.coverage(points, part.holds), points
        )
        cv2.imwrite(str(folder / "frame-0000.png"), frame)

    def pairs(self, columns=6, rows=5):
        pixels = grid(20, columns, rows)
        world = self.world_of(pixels)
        return np.column_stack([pixels, world.real, world.imag])

    def error_of(self, path, margin=75):
        """Return the RMS error of a calibration file in millimetres. OpenCV reads the file."""
        pixels = grid(margin)
        return np.sqrt(np.mean(np.abs(world_by_file(path, pixels) - self.world_of(pixels)) ** 2))


def grid(margin, columns=12, rows=10, width=WIDTH, height=HEIGHT):
    x, y = np.linspace(margin, width - margin, columns), np.linspace(margin, height - margin, rows)
    return np.stack(np.meshgrid(x, y), -1).reshape(-1, 2)


def world_by_file(path, pixels):
    file = cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ)
    names = "camera_matrix", "distortion_coefficients", "homography"
    matrix, distortion, homography = (file.getNode(name).mat() for name in names)
    points = pixels.reshape(-1, 1, 2).astype(float)
    if matrix is not None:
        points = cv2.undistortPointsIter(points, matrix, distortion, None, matrix, UNTIL)
    return cv2.perspectiveTransform(points, homography).reshape(-1, 2) @ [1, 1j]
