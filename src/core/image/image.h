#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hone::image {

struct Image {
  Image(int64_t width, int64_t height) : width(width), height(height), pixels(3 * width * height) {}

  uint8_t* at(int64_t x, int64_t y) { return &pixels[3 * (y * width + x)]; }
  const uint8_t* at(int64_t x, int64_t y) const { return &pixels[3 * (y * width + x)]; }

  int64_t width, height;
  std::vector<uint8_t> pixels;  // red, green and blue, row by row
};

// JPEG or PNG, turned upright by any EXIF data. Alpha is dropped. Throws UserError with the fault alone.
Image decode(std::string_view bytes);

// `name` is a file, or FILE#N for picture N of one of CIFAR's binary files. Throws UserError, naming it.
Image load(const std::string& name);

std::string png_data_uri(const Image& image);

}  // namespace hone::image
