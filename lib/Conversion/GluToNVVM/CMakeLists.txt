glu_library(GluToNVVM
  EmbedPtx.cpp
  FastActivations.cpp
  FinishKernels.cpp
  GluToGpu.cpp
  GpuBuilder.cpp
  KernelModule.cpp
  LeftoversToGpu.cpp
  Product.cpp
  TileCopy.cpp
  TileDecoder.cpp
  Tma.cpp
  WarpKernel.cpp
  WarpMultiply.cpp
  WarpgroupMultiply.cpp
  WgmmaKernel.cpp
  LINK GluConversionCommon GluMathToArith GluSchedule)
