// pynmf._core.vision
#include "pynmf/vision.hpp"

#include "common.hpp"
#include "pynmf/face.hpp"
#include "pynmf/phases.hpp"

namespace pynmf::bindings {
namespace {

// Calls body(T{}) with the array's pixel type.
template <class Body>
auto with_pixel_type(const py::array& array, const std::string& name, Body body) {
  if (holds<std::uint8_t>(array)) return body(std::uint8_t{});
  if (holds<std::uint16_t>(array)) return body(std::uint16_t{});
  if (holds<float>(array)) return body(float{});
  if (holds<double>(array)) return body(double{});
  throw py::type_error(name + " must have dtype uint8, uint16, float32 or float64");
}

// Calls body(view). Each frame of a clip passes here, so this is where a batch's workers stop.
template <class Body>
auto with_image(const py::array& image, Body body) {
  interruptible(1).poll();
  return with_pixel_type(image, "image", [&]<class T>(T) { return body(view<T>(image, "image")); });
}

template <class T>
Frames<const T> stack(const py::array& array, const std::string& name) {
  if (array.ndim() != 3 || array.shape(0) == 0)
    throw py::value_error(name + " must have shape (time, height, width), and hold a frame");
  const Index size = sizeof(T);
  if (array.strides(0) % size) throw py::value_error(name + " is not aligned in memory");
  return {view<T>(array[py::int_(0)].cast<py::array>(), name), array.shape(0),
          array.strides(0) / size};
}

void resize_image(const py::array& image, py::array& result, double gain, double offset) {
  with_image(image, [&]<class T>(View<const T> from) {
    const View<T> to = mutable_view<T>(result, "result");
    ReleaseGil release;
    resize(from, to, {gain, offset});
  });
}

py::array luma_of(const py::array& colours) {
  if (colours.ndim() != 3 || colours.shape(2) < 3)
    throw py::value_error("colours must have shape (height, width, 3 or more)");
  return with_pixel_type(colours, "colours", [&]<class T>(T) -> py::array {
    const Frames<const T> channels = stack<T>(colours.attr("transpose")(2, 0, 1), "colours");
    py::array_t<T> result({colours.shape(0), colours.shape(1)});
    const View<T> to{result.mutable_data(), result.shape(0), result.shape(1)};
    {
      ReleaseGil release;
      luma(channels.first, channels.stride, to);
    }
    return result;
  });
}

py::array stabilize_frames(const py::array& frames, py::array& result, int threads) {
  return to_numpy(with_pixel_type(frames, "frames", [&]<class T>(T) {
    const Frames<const T> from = stack<T>(frames, "frames"), shape = stack<T>(result, "result");
    py::array first = result[py::int_(0)];
    const Frames<T> to{mutable_view<T>(first, "result"), shape.count, shape.stride};
    ReleaseGil release;
    return stabilize(from, to, interruptible(threads));
  }));
}

py::array segment_envelope(const py::array& envelope, double prominence) {
  const View<const double> values = view<double>(envelope, "envelope");
  std::vector<Phase> phases;
  {
    ReleaseGil release;
    phases = segment(values, prominence, interruptible(1));
  }
  return py::array_t<std::uint8_t>(std::ssize(phases),
                                   reinterpret_cast<std::uint8_t*>(phases.data()));
}

using Corners = std::array<double, 4>;
using StumpFields =
    std::tuple<std::array<int, 4>, std::array<std::int32_t, 8>, std::array<float, 2>>;

Box box(Corners c) { return {c[0], c[1], c[2], c[3]}; }

Cascade make_cascade(const std::vector<std::pair<float, std::vector<StumpFields>>>& stages) {
  Cascade cascade;
  for (const auto& [threshold, stumps] : stages) {
    cascade.stages.push_back({threshold, {}});
    for (const auto& [cell, codes, votes] : stumps) {
      Cascade::Stump& stump = cascade.stages.back().stumps.emplace_back();
      std::ranges::copy(cell, stump.cell);
      std::ranges::copy(codes, stump.codes);
      std::ranges::copy(votes, stump.votes);
    }
  }
  return cascade;
}

std::vector<Corners> detect_boxes(const Cascade& cascade, const py::array& image, double smallest,
                                  double largest, int threads) {
  std::vector<Corners> found;
  with_image(image, [&](auto pixels) {
    ReleaseGil release;
    for (const Box b : detect(pixels, cascade, smallest, largest, interruptible(threads)))
      found.push_back({b.x, b.y, b.width, b.height});
  });
  return found;
}

using Place = std::array<double, 5>;

Placement placement(Place p) { return {p[0], p[1], p[2], p[3], p[4]}; }

Place place_of(const Tracker& tracker) {
  const Placement p = tracker.placement();
  return {p.x, p.y, p.side, p.tilt, p.aspect};
}

Tracker make_tracker(const py::array& image, Place face) {
  return with_image(image, [&](auto pixels) { return Tracker(pixels, placement(face)); });
}

bool follow(Tracker& tracker, const py::array& image, std::optional<Place> hint) {
  return with_image(image, [&](auto pixels) {
    ReleaseGil release;
    return hint ? tracker.follow(pixels, placement(*hint)) : tracker.follow(pixels);
  });
}

void crop_face(const py::array& image, Place face, Corners part, py::array& result, double gain,
               double offset) {
  with_image(image, [&]<class T>(View<const T> from) {
    const View<T> to = mutable_view<T>(result, "result");
    ReleaseGil release;
    crop(from, placement(face), box(part), to, {gain, offset});
  });
}

}  // namespace

void bind_vision(py::module_ module) {
  module.def("resize", &resize_image, "image"_a, "result"_a.noconvert(), "gain"_a = 1.0,
             "offset"_a = 0.0);
  module.def("luma", &luma_of);
  module.def("stabilize", &stabilize_frames, "frames"_a, "result"_a.noconvert(), "threads"_a = 0);
  module.def("segment", &segment_envelope, "envelope"_a, "prominence"_a);
  py::class_<Cascade>(module, "Cascade")
      .def(py::init(&make_cascade), "stages"_a)
      .def("detect", &detect_boxes, "image"_a, "smallest"_a, "largest"_a, "threads"_a = 0);
  py::class_<Tracker>(module, "Tracker")
      .def(py::init(&make_tracker), "image"_a, "face"_a)
      .def("follow", &follow, "image"_a, "hint"_a = py::none())
      .def_property_readonly("placement", &place_of)
      .def_property_readonly("likeness", &Tracker::likeness);
  module.def("crop", &crop_face, "image"_a, "face"_a, "part"_a, "result"_a.noconvert(),
             "gain"_a = 1.0, "offset"_a = 0.0);
}

}  // namespace pynmf::bindings
