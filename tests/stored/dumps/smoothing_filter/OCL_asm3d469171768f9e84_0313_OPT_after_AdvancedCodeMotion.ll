target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-f32:32:32-f64:64:64-v16:16:16-v24:32:32-v32:32:32-v48:64:64-v64:64:64-v96:128:128-v128:128:128-v192:256:256-v256:256:256-v512:512:512-v1024:1024:1024-n8:16:32"
target triple = "spir64-unknown-unknown"
@0 = internal unnamed_addr addrspace(2) constant [23 x i8] c"Pointer: %p, Type: %s\0A\00"
@1 = internal unnamed_addr addrspace(2) constant [23 x i8] c"Pointer: %p, Type: %s\0A\00"
@2 = internal unnamed_addr addrspace(2) constant [23 x i8] c"Pointer: %p, Type: %s\0A\00"
define spir_kernel void @smoothing_filter(ptr addrspace(1) nocapture readonly align 4 %0, ptr addrspace(1) nocapture writeonly align 16 %1, i32 %2, i32 %3, i32 %4, <8 x i32> %r0, <3 x i32> %globalOffset, <3 x i32> %globalSize, <3 x i32> %enqueuedLocalSize, i16 %localIdX, i16 %localIdY, i16 %localIdZ, ptr nocapture readnone %privateBase, i32 %bufferOffset, i32 %bufferOffset1) #0 {
  %6 = extractelement <3 x i32> %globalSize, i64 0
  %7 = extractelement <3 x i32> %globalOffset, i64 0
  %8 = extractelement <3 x i32> %globalOffset, i64 1
  %9 = extractelement <3 x i32> %enqueuedLocalSize, i64 0
  %10 = extractelement <3 x i32> %enqueuedLocalSize, i64 1
  %11 = extractelement <8 x i32> %r0, i64 1
  %12 = extractelement <8 x i32> %r0, i64 6
  %13 = alloca [8 x i32], align 4, !spirv.Decorations !475
  %14 = mul i32 %10, %12
  %15 = zext i16 %localIdY to i32
  %16 = add i32 %14, %15
  %17 = add i32 %16, %8
  %18 = mul i32 %17, %6
  %19 = mul i32 %9, %11
  %20 = zext i16 %localIdX to i32
  %21 = add i32 %19, %20
  %22 = add i32 %21, %7
  %23 = add i32 %18, %22
  %24 = mul i32 %23, %2
  %25 = sext i32 %24 to i64
  %26 = getelementptr i32, ptr addrspace(1) %0, i64 %25
  br label %27
.preheader44:                                     ; preds = %27
  br label %.preheader43
27:                                               ; preds = %5, %27
  %28 = phi ptr addrspace(1) [ %26, %5 ], [ %34, %27 ]
  %.050 = phi i32 [ 0, %5 ], [ %32, %27 ]
  %29 = load i32, ptr addrspace(1) %28, align 4
  %weigh = call spir_func i32 @weigh(i32 %29, i32 %.050, i32 %4)
  %30 = zext i32 %.050 to i64
  %31 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 %30
  store i32 %weigh, ptr %31, align 4
  %32 = add nuw nsw i32 %.050, 1
  %33 = icmp ult i32 %.050, 7
  %34 = getelementptr i32, ptr addrspace(1) %28, i64 1
  br i1 %33, label %27, label %.preheader44
.preheader43:                                     ; preds = %.preheader44, %47
  %.03949 = phi i32 [ 0, %.preheader44 ], [ %48, %47 ]
  br label %36
.preheader:                                       ; preds = %47
  %35 = icmp sgt i32 %3, 0
  br i1 %35, label %.lr.ph, label %59
.lr.ph:                                           ; preds = %.preheader
  br label %50
36:                                               ; preds = %.preheader43, %36
  %.04048 = phi i32 [ 0, %.preheader43 ], [ %40, %36 ]
  %37 = zext i32 %.04048 to i64
  %38 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 %37
  %39 = load i32, ptr %38, align 4
  %40 = add nuw nsw i32 %.04048, 1
  %41 = zext i32 %40 to i64
  %42 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 %41
  %43 = load i32, ptr %42, align 4
  %44 = call i32 @llvm.smin.i32(i32 %39, i32 %43)
  %45 = call i32 @llvm.smax.i32(i32 %39, i32 %43)
  store i32 %44, ptr %38, align 4
  store i32 %45, ptr %42, align 4
  %46 = icmp ult i32 %.04048, 6
  br i1 %46, label %36, label %47
47:                                               ; preds = %36
  %48 = add nuw nsw i32 %.03949, 1
  %49 = icmp ult i32 %48, 2
  br i1 %49, label %.preheader43, label %.preheader
50:                                               ; preds = %.lr.ph, %50
  %.03646 = phi i32 [ 0, %.lr.ph ], [ %57, %50 ]
  %.03845 = phi i32 [ %23, %.lr.ph ], [ %56, %50 ]
  %51 = mul i32 %.03845, 3
  %52 = zext i32 %.03646 to i64
  %53 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 %52
  %54 = load i32, ptr %53, align 4
  %55 = add i32 %51, %54
  %56 = ashr i32 %55, 2
  %57 = add nuw nsw i32 %.03646, 1
  %58 = icmp slt i32 %57, %3
  br i1 %58, label %50, label %._crit_edge
._crit_edge:                                      ; preds = %50
  %.03845.lcssa = phi i32 [ %.03845, %50 ]
  %.lcssa = phi i32 [ %56, %50 ]
  br label %59
59:                                               ; preds = %._crit_edge, %.preheader
  %.038.lcssa = phi i32 [ %.lcssa, %._crit_edge ], [ %23, %.preheader ]
  %.037.lcssa = phi i32 [ %.03845.lcssa, %._crit_edge ], [ 0, %.preheader ]
  %60 = sub i32 %.038.lcssa, %.037.lcssa
  %grade = call spir_func i32 @grade(i32 %60)
  %61 = insertelement <4 x i32> undef, i32 %.038.lcssa, i64 0
  %62 = insertelement <4 x i32> %61, i32 %.037.lcssa, i64 1
  %63 = insertelement <4 x i32> %62, i32 %60, i64 2
  %64 = insertelement <4 x i32> %63, i32 %grade, i64 3
  %65 = sext i32 %23 to i64
  %66 = getelementptr inbounds <4 x i32>, ptr addrspace(1) %1, i64 %65
  store <4 x i32> %64, ptr addrspace(1) %66, align 16
  ret void
}
define internal spir_func i32 @weigh(i32 %0, i32 %1, i32 %2) #1 {
  %4 = and i32 %1, 1
  %.not = icmp eq i32 %4, 0
  %5 = select i1 %.not, i32 5, i32 3
  %6 = mul i32 %5, %0
  %7 = call i32 @llvm.smax.i32(i32 %6, i32 -4000)
  %8 = call i32 @llvm.smin.i32(i32 %7, i32 4000)
  %9 = and i32 %2, 31
  %10 = ashr i32 %8, %9
  ret i32 %10
}
define internal spir_func i32 @grade(i32 %0) #1 {
  %2 = call i32 @llvm.abs.i32(i32 %0, i1 false)
  %3 = icmp ult i32 %2, 8
  br i1 %3, label %._crit_edge, label %4
._crit_edge:                                      ; preds = %1
  br label %11
4:                                                ; preds = %1
  %5 = icmp ult i32 %2, 64
  br i1 %5, label %6, label %8
6:                                                ; preds = %4
  %.inv = icmp sgt i32 %0, -1
  %7 = select i1 %.inv, i32 1, i32 -1
  br label %11
8:                                                ; preds = %4
  %9 = icmp slt i32 %0, 0
  %10 = select i1 %9, i32 -2, i32 2
  br label %11
11:                                               ; preds = %._crit_edge, %8, %6
  %.0 = phi i32 [ %7, %6 ], [ %10, %8 ], [ 0, %._crit_edge ]
  ret i32 %.0
}
!spirv.MemoryModel = !{!0}
!spirv.Source = !{!1}
!spirv.Generator = !{!2}
!igc.functions = !{!3, !6, !9}
!IGCMetadata = !{!10}
!opencl.ocl.version = !{!472, !472, !472, !472, !472, !472, !472, !472, !472, !472, !472, !472}
!opencl.spir.version = !{!472, !472, !472, !472, !472, !472, !472, !472, !472, !472, !472, !472}
!llvm.ident = !{!473, !473, !473, !473, !473, !473, !473, !473, !473, !473, !473, !473}
!llvm.module.flags = !{!474}
!0 = !{i32 2, i32 2}
!1 = !{i32 3, i32 200000}
!2 = !{i16 6, i16 14}
!3 = !{ptr @smoothing_filter, !4}
!4 = !{!5}
!6 = !{ptr @weigh, !7}
!7 = !{!8}
!9 = !{ptr @grade, !7}
!41 = !{!"SubgroupIndependentForwardProgressRequired", i1 true}
!47 = !{!"HasPositivePointerOffset", i1 false}
!48 = !{!"HasBufferOffsetArg", i1 true}
!49 = !{!"BufferOffsetArgOptional", i1 true}
!50 = !{!"replaceGlobalOffsetsByZero", i1 false}
!126 = !{!"FuncMD", !127, !128, !283, !284, !299, !300}
!127 = !{!"FuncMDMap[0]", ptr @smoothing_filter}
!128 = !{!"FuncMDValue[0]", !129, !130, !134, !137, !138, !139, !140, !141, !167, !168, !169, !192, !216, !217, !218, !219, !220, !221, !222, !223, !224, !225, !226, !227, !228, !229, !230, !231, !232, !233, !234, !235, !236, !237, !238, !239, !240, !241, !242, !248, !254, !260, !266, !272, !278, !279}
!129 = !{!"localOffsets"}
!141 = !{!"implicitArgInfoList", !142, !148, !150, !152, !154, !156, !158, !160, !162, !165}
!142 = !{!"implicitArgInfoListVec[0]", !143, !144, !145, !146, !147}
!144 = !{!"explicitArgNum", i32 -1}
!145 = !{!"structArgOffset", i32 -1}
!148 = !{!"implicitArgInfoListVec[1]", !149, !144, !145, !146, !147}
!150 = !{!"implicitArgInfoListVec[2]", !151, !144, !145, !146, !147}
!152 = !{!"implicitArgInfoListVec[3]", !153, !144, !145, !146, !147}
!154 = !{!"implicitArgInfoListVec[4]", !155, !144, !145, !146, !147}
!156 = !{!"implicitArgInfoListVec[5]", !157, !144, !145, !146, !147}
!158 = !{!"implicitArgInfoListVec[6]", !159, !144, !145, !146, !147}
!160 = !{!"implicitArgInfoListVec[7]", !161, !144, !145, !146, !147}
!162 = !{!"implicitArgInfoListVec[8]", !163, !164, !145, !146, !147}
!164 = !{!"explicitArgNum", i32 0}
!165 = !{!"implicitArgInfoListVec[9]", !163, !166, !145, !146, !147}
!166 = !{!"explicitArgNum", i32 1}
!168 = !{!"requiredSubGroupSize", i32 0}
!216 = !{!"maxByteOffsets"}
!219 = !{!"CompiledSubGroupsNumber", i32 0}
!230 = !{!"prevFPOffset", i32 0}
!283 = !{!"FuncMDMap[1]", ptr @weigh}
!284 = !{!"FuncMDValue[1]", !129, !285, !134, !137, !138, !139, !140, !286, !287, !168, !169, !288, !216, !217, !218, !219, !220, !221, !222, !223, !224, !225, !226, !227, !228, !229, !230, !231, !232, !233, !234, !235, !236, !237, !238, !239, !240, !241, !290, !291, !292, !293, !297, !298, !278, !279}
!286 = !{!"implicitArgInfoList"}
!299 = !{!"FuncMDMap[2]", ptr @grade}
!300 = !{!"FuncMDValue[2]", !129, !285, !134, !137, !138, !139, !140, !286, !287, !168, !169, !301, !216, !217, !218, !219, !220, !221, !222, !223, !224, !225, !226, !227, !228, !229, !230, !231, !232, !233, !234, !235, !236, !237, !238, !239, !240, !241, !290, !303, !292, !304, !297, !305, !278, !279}
!311 = !{!"numOffsets", i32 0}
!315 = !{!"inlineConstantBufferOffset", i32 -1}
!316 = !{!"inlineConstantBufferGRFOffset", i32 -1}
!323 = !{!"pushableAddressGrfOffset", i32 -1}
!324 = !{!"pushableOffsetGrfOffset", i32 -1}
!335 = !{!"inlineRTGlobalPtrOffset", i32 0}
!336 = !{!"rtSyncSurfPtrOffset", i32 0}
!384 = !{!"SubgroupSize", i32 0}
!392 = !{!"RTAsyncStackSurfaceStateOffset", ptr null}
!394 = !{!"SWHotZoneSurfaceStateOffset", ptr null}
!396 = !{!"SWStackSurfaceStateOffset", ptr null}
!398 = !{!"RTSyncStackSurfaceStateOffset", ptr null}
!426 = !{!"inlineProgramScopeOffsets"}
!439 = !{!"disableMemOptforNegativeOffsetLoads", i1 false}
!472 = !{i32 2, i32 0}
!474 = !{i32 1, !"wchar_size", i32 4}
!475 = !{!476}
!476 = !{i32 44, i32 4}
