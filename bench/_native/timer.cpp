// The C++ side of bench/embedding.py. Reads a matrix from standard input, and prints the best time
// of a call within a second, and its answer.
//
//     timer fit ROWS COLS RANK THREADS   (bytes)
//     timer dtw ROWS COLS                (doubles; each row against the first)
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <pynmf/pynmf.hpp>
#include <string>

using pynmf::Index;

template <class T>
std::vector<T> input(Index count) {
  std::vector<T> values(count);
  if (std::fread(values.data(), sizeof(T), count, stdin) != size_t(count))
    throw std::runtime_error("the input is too short");
  return values;
}

void report(const auto& call) {
  using Clock = std::chrono::steady_clock;
  double best = 1e9, answer = 0;
  for (const auto deadline = Clock::now() + std::chrono::seconds(1); Clock::now() < deadline;) {
    const auto start = Clock::now();
    answer = call();
    best = std::min(best, std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::printf("%.9g %.17g\n", best, answer);
}

int main(int, char** arguments) {
  const Index rows = std::stol(arguments[2]), cols = std::stol(arguments[3]);
  if (arguments[1] == std::string("fit")) {
    const auto bytes = input<std::uint8_t>(rows * cols);
    const pynmf::View<const std::uint8_t> x{bytes.data(), rows, cols};
    const Index rank = std::stol(arguments[4]);
    const pynmf::Execution execution{.threads = std::stoi(arguments[5])};
    report([&] {
      const auto fit = pynmf::factorize(
          x, {.rank = rank, .penalty = {pynmf::Precision::autoregressive(rows), 0.3}}, 200,
          execution);
      return pynmf::reconstruction_error(x, fit.coefficients.view(), fit.basis.view(), execution);
    });
  } else {
    const auto values = input<double>(rows * cols);
    const auto series = [&](Index i) {
      return pynmf::View<const double>{&values[i * cols], cols, 1};
    };
    report([&] {
      double sum = 0;
      for (Index i = 0; i < rows; ++i) sum += pynmf::dtw_distance(series(i), series(0));
      return sum;
    });
  }
}
