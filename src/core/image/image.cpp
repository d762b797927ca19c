#include "core/image/image.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <memory>

#include "core/base/bytes.h"
#include "core/base/compliance.h"
#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/image/cifar.h"

namespace hone::image {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kMaxPixels = 100'000'000;

Image blank(int64_t width, int64_t height) {
  if (width < 1 || height < 1 || width * height > kMaxPixels)
    throw UserError(
        fmt::format("it is {} by {} pixels, and the limit is {} in all", width, height, with_commas(kMaxPixels)));
  return {width, height};
}

// The orientation, from 1 to 8, in a block of EXIF data. It is 1 if there is none.
uint32_t orientation_in(std::string_view tiff) {
  const auto number = [&](size_t at, size_t size) {
    uint32_t value = 0;
    for (size_t i = 0; i < size && at + size <= tiff.size(); ++i)
      value = value << 8 | static_cast<uint8_t>(tiff[at + (tiff[0] == 'M' ? i : size - 1 - i)]);
    return value;
  };
  constexpr uint32_t kOrientationTag = 0x112;
  const size_t directory = number(4, 4);
  for (size_t entry = 0; entry < number(directory, 2); ++entry) {
    if (const size_t at = directory + 2 + 12 * entry; number(at, 2) == kOrientationTag) return number(at + 8, 2);
  }
  return 1;
}

Image upright(Image stored, uint32_t orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool transposes = orientation > 4;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_below = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image image(transposes ? stored.height : stored.width, transposes ? stored.width : stored.height);
  for (int64_t y = 0; y < stored.height; ++y) {
    for (int64_t x = 0; x < stored.width; ++x)
      std::copy_n(stored.at(from_right ? stored.width - 1 - x : x, from_below ? stored.height - 1 - y : y), 3,
                  transposes ? image.at(y, x) : image.at(x, y));
  }
  return image;
}

// `pixels` has four channels.
void take_colours(const std::vector<uint8_t>& pixels, bool fourth_is_ink, Image& image) {
  for (size_t i = 0; i < image.pixels.size(); ++i) {
    const uint8_t* pixel = &pixels[i / 3 * 4];
    image.pixels[i] = fourth_is_ink ? (pixel[i % 3] * pixel[3] + 127) / 255 : pixel[i % 3];
  }
}

Image decode_jpeg(std::string_view bytes) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> owner(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  void* decoder = owner.get();
  if (decoder == nullptr) throw std::bad_alloc();
  // Of the decoder's warnings, only that of a short file means that part of the picture is missing.
  const auto check = [&](int status) {
    const std::string message = tj3GetErrorStr(decoder);
    if (status != 0 &&
        (tj3GetErrorCode(decoder) == TJERR_FATAL || lower(message).find("premature") != std::string::npos))
      throw UserError(message);
  };
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  tj3Set(decoder, TJPARAM_SCANLIMIT, 500);
  check(tj3DecompressHeader(decoder, data, bytes.size()));
  Image image = blank(tj3Get(decoder, TJPARAM_JPEGWIDTH), tj3Get(decoder, TJPARAM_JPEGHEIGHT));
  if (const int colours = tj3Get(decoder, TJPARAM_COLORSPACE); colours == TJCS_CMYK || colours == TJCS_YCCK) {
    std::vector<uint8_t> inks(4 * image.width * image.height);
    check(tj3Decompress8(decoder, data, bytes.size(), inks.data(), 0, TJPF_CMYK));
    take_colours(inks, /*fourth_is_ink=*/true, image);
  } else {
    check(tj3Decompress8(decoder, data, bytes.size(), image.pixels.data(), 0, TJPF_RGB));
  }
  const size_t exif = bytes.substr(0, 1 << 12).find("Exif\0\0"sv);
  return upright(std::move(image),
                 exif == std::string_view::npos ? 1 : orientation_in(bytes.substr(exif + 6, 1 << 16)));
}

// libpng would correct the colours by these chunks. Pillow does not, so models are trained on the stored samples.
std::string without_colour_chunks(std::string_view png, uint32_t& orientation) {
  constexpr size_t kSignature = 8;
  constexpr size_t kFrame = 12;  // of a chunk: its length, its type and a checksum
  std::string kept(png.substr(0, kSignature));
  for (size_t at = kSignature; at + kFrame <= png.size();) {
    const std::string_view chunk = png.substr(at, kFrame + png_get_uint_32(reinterpret_cast<const uint8_t*>(&png[at])));
    const std::string_view type = chunk.substr(4, 4);
    if (type == "eXIf") orientation = orientation_in(chunk.substr(8));
    if (type != "gAMA" && type != "cHRM" && type != "iCCP" && type != "cICP") kept += chunk;
    at += chunk.size();
  }
  return kept;
}

Image decode_png(std::string_view file) {
  uint32_t orientation = 1;
  const std::string bytes = without_colour_chunks(file, orientation);
  png_image png{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, decltype(&png_image_free)> closer(&png, png_image_free);
  if (png_image_begin_read_from_memory(&png, bytes.data(), bytes.size()) == 0) throw UserError(png.message);
  Image image = blank(png.width, png.height);
  png.format = PNG_FORMAT_RGBA;
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  std::vector<uint8_t> pixels(4 * image.width * image.height);
  if (png_image_finish_read(&png, nullptr, pixels.data(), 0, nullptr) == 0) throw UserError(png.message);
  take_colours(pixels, /*fourth_is_ink=*/false, image);
  return upright(std::move(image), orientation);
}

}  // namespace

Image decode(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xD8")) return decode_jpeg(bytes);
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes);
  throw UserError(bytes.empty() ? "it is empty" : "it is neither JPEG nor PNG");
}

Image load(const std::string& name) {
  const size_t mark = name.rfind(".bin#");
  const std::optional<int64_t> number = mark == std::string::npos ? std::nullopt : parse_integer(name.substr(mark + 5));
  const Bytes bytes = Bytes::open(user_path(number ? name.substr(0, mark + 4) : name));
  try {
    return number ? Cifar(bytes).picture(*number) : decode(bytes.view());
  } catch (const UserError& error) {
    throw UserError(fmt::format("{} cannot be read as an image: {}. Replace or remove it.",
                                printable(compliance::without_paths(name), 1000), error.what()));
  }
}

std::string png_data_uri(const Image& image) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<uint32_t>(image.width),
                .height = static_cast<uint32_t>(image.height),
                .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::vector<uint8_t> file(size);
  if (png_image_write_to_memory(&png, file.data(), &size, 0, image.pixels.data(), 0, nullptr) == 0)
    throw std::runtime_error(png.message);
  std::string text(2 * size, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<uint8_t*>(text.data()), file.data(), static_cast<int>(size)));
  return "data:image/png;base64," + text;
}

}  // namespace hone::image
