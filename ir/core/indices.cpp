#include "ir/core/indices.h"

namespace tirproof::detail {

Expr flat_index(const Buffer& buffer, const std::vector<Expr>& indices, Type type) {
  Expr offset = make_int(0, type);
  for (std::size_t d = 0; d < indices.size(); ++d)
    offset = offset * cast(type, buffer->shape[d]) + cast(type, indices[d]);
  return offset;
}

Expr compact_stride(const Buffer& buffer, std::size_t axis, Type type) {
  Expr stride = make_int(1, type);
  for (std::size_t d = axis + 1; d < buffer->rank(); ++d) stride = stride * cast(type, buffer->shape[d]);
  return stride;
}

}  // namespace tirproof::detail
