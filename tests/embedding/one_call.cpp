// Reads X and a mask, and prints the factors of several fits, each made by one call.
#include <iostream>
#include <limits>
#include <pynmf/pynmf.hpp>

void print(const pynmf::Factorization& fit) {
  for (const pynmf::Matrix* factor : {&fit.coefficients, &fit.basis})
    for (pynmf::Index i = 0; i < factor->size(); ++i) std::cout << factor->data()[i] << ' ';
  std::cout << '\n';
}

int main() {
  pynmf::Index rows, cols, rank;
  std::cin >> rows >> cols >> rank;
  pynmf::Matrix x(rows, cols), known(rows, cols);
  for (pynmf::Matrix* matrix : {&x, &known})
    for (pynmf::Index i = 0; i < x.size(); ++i) std::cin >> matrix->data()[i];

  pynmf::Matrix gappy = x;
  std::vector<std::int64_t> starts{0}, indices;
  std::vector<double> values;
  for (pynmf::Index i = 0; i < rows; ++i) {
    for (pynmf::Index j = 0; j < cols; ++j) {
      if (!known(i, j)) gappy(i, j) = std::numeric_limits<double>::quiet_NaN();
      if (x(i, j)) indices.push_back(j), values.push_back(x(i, j));
    }
    starts.push_back(values.size());
  }
  const pynmf::SparseData sparse{rows, cols, true, starts, indices, values};

  using pynmf::factorize, pynmf::Observations;
  const pynmf::Options options{.rank = rank};
  std::cout.precision(17);
  print(factorize(Observations{.values = gappy.view(), .weights = {known.view()}}, options));
  print(factorize(Observations{.values = x.view(), .beta = 1}, options));
  print(factorize(sparse, options));
  print(factorize(Observations{.values = sparse, .beta = 1}, options));
  print(factorize(x.view(), {.rank = rank, .penalty = {.extra = pynmf::sparsity(0.05)}}));
}
