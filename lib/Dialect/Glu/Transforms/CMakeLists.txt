glu_library(GluTransforms
  Bufferization.cpp
  Decompose.cpp
  Dequantize.cpp
  Fuse/Activations.cpp
  Fuse/Contraction.cpp
  Fuse/Dataflow.cpp
  Fuse/Matcher.cpp
  Fuse/Passes.cpp
  Fuse/Rewrite.cpp
  Fuse/ScalarBuilder.cpp
  Fuse/Sizes.cpp
  Fuse/Slice.cpp
  Fuse/Stage.cpp
  Fuse/View.cpp
  Tiling.cpp
  WidenToF64.cpp
  LINK GluDialect)
