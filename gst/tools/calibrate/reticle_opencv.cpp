/* reticle-opencv: the two jobs that `reticle calibrate` gives to OpenCV. It is a program of its
 * own, so that nothing else loads OpenCV. opencv.c runs it. Standard input and output are binary,
 * in the machine's byte order, and all numbers there are doubles.
 *
 * find WIDTH HEIGHT BYTES_PER_PIXEL COLUMNS ROWS LONGER_SIDE
 *     Reads a grey picture, and looks for a board in it after shrinking it to LONGER_SIDE. Writes
 *     the columns and rows of the corners that it found, and x and y of each; or nothing.
 * fit WIDTH HEIGHT DISTORTION_TERMS SQUARE_PIXELS
 *     Reads for each view the number of corners, and pixel x, y and board x, y of each. Writes the
 *     camera matrix, 8 coefficients of distortion, the focal length's standard deviation, and for
 *     each view the 3x3 matrix from the board to the camera's coordinates. */
#include <cstdio>
#include <opencv2/calib3d.hpp>
#include <opencv2/imgproc.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace
{

cv::Mat read_matrix(int rows, int columns, int type)
{
    cv::Mat matrix(rows, columns, type);
    if (std::fread(matrix.data, matrix.elemSize(), matrix.total(), stdin) != matrix.total())
        throw std::runtime_error("the input is cut off");
    return matrix;
}

void write_matrix(cv::InputArray values)
{
    cv::Mat doubles;
    values.getMat().convertTo(doubles, CV_64F);
    std::fwrite(doubles.data, doubles.elemSize(), doubles.total(), stdout);
}

void find(cv::Size size, int bytes_per_pixel, cv::Size board, int longer_side)
{
    cv::Mat picture = read_matrix(size.height, size.width, bytes_per_pixel == 2 ? CV_16U : CV_8U);
    const double scale = std::min(1.0, double(longer_side) / std::max(size.width, size.height));
    cv::resize(picture, picture, {}, scale, scale, cv::INTER_AREA);
    cv::normalize(picture, picture, 0, 255, cv::NORM_MINMAX, CV_8U);

    /* The first detector finds only a whole board of this size, and can take minutes on the noise
     * of a large picture. The second finds any part of any board, but may settle for a smaller
     * pattern in the background. */
    std::vector<cv::Point2f> corners;
    if (longer_side > 640 ||
        !cv::findChessboardCorners(picture, board, corners,
                                   cv::CALIB_CB_ADAPTIVE_THRESH | cv::CALIB_CB_FAST_CHECK)) {
        cv::Mat grid;
        if (!cv::findChessboardCornersSB(picture, {3, 3}, corners, cv::CALIB_CB_LARGER, grid))
            return;
        board = grid.size();
    }
    write_matrix(cv::Vec2d(board.width, board.height));
    for (const cv::Point2f &corner : corners)
        write_matrix(cv::Vec2d((corner.x + 0.5) / scale - 0.5, (corner.y + 0.5) / scale - 0.5));
}

void fit(cv::Size size, int n_terms, bool has_square_pixels)
{
    std::vector<std::vector<cv::Point2f>> pixels;
    std::vector<std::vector<cv::Point3f>> places;
    for (double n = 0; std::fread(&n, sizeof n, 1, stdin) == 1;) {
        const cv::Mat pairs = read_matrix(int(n), 1, CV_64FC4);
        pixels.emplace_back();
        places.emplace_back();
        for (int i = 0; i < pairs.rows; i++) {
            const cv::Vec4f pair = pairs.at<cv::Vec4d>(i);
            pixels.back().emplace_back(pair[0], pair[1]);
            places.back().emplace_back(pair[2], pair[3], 0);
        }
    }
    const int flags = cv::CALIB_USE_LU | (n_terms < 5 ? cv::CALIB_FIX_K3 : 0) |
                      (n_terms > 5 ? cv::CALIB_RATIONAL_MODEL : 0) |
                      (has_square_pixels ? cv::CALIB_FIX_ASPECT_RATIO : 0);
    cv::Mat camera = cv::Mat::eye(3, 3, CV_64F);
    std::vector<double> distortion, deviations;
    std::vector<cv::Mat> rotations, shifts;
    cv::calibrateCamera(places, pixels, size, camera, distortion, rotations, shifts, deviations,
                        cv::noArray(), cv::noArray(), flags,
                        {cv::TermCriteria::COUNT | cv::TermCriteria::EPS, 100, 1e-9});
    distortion.resize(8);
    write_matrix(camera);
    write_matrix(distortion);
    write_matrix(deviations.at(1)); /* of fy, which fx follows if the pixels are square */
    for (size_t view = 0; view < rotations.size(); view++) {
        cv::Mat pose;
        cv::Rodrigues(rotations[view], pose);
        shifts[view].copyTo(pose.col(2));
        write_matrix(pose);
    }
}

} // namespace

int main(int argc, char **argv)
try {
    const std::string job = argc > 1 ? argv[1] : "";
    const auto number = [&](int index) { return std::stoi(argv[index]); };
    if (job == "find" && argc == 8)
        find({number(2), number(3)}, number(4), {number(5), number(6)}, number(7));
    else if (job == "fit" && argc == 6)
        fit({number(2), number(3)}, number(4), number(5) != 0);
    else
        throw std::runtime_error("this program is a part of \"reticle calibrate\"; run that");
    return std::fflush(stdout) == 0 ? 0 : 1;
} catch (const std::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
