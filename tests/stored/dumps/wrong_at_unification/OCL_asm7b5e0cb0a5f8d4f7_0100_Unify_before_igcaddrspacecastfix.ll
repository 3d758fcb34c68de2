target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-f32:32:32-f64:64:64-v16:16:16-v24:32:32-v32:32:32-v48:64:64-v64:64:64-v96:128:128-v128:128:128-v192:256:256-v256:256:256-v512:512:512-v1024:1024:1024-n8:16:32"
target triple = "spir64-unknown-unknown"
%struct.Offer = type { i32, i32 }
@wrong_at_unification.standing = internal addrspace(3) global [8 x %struct.Offer] undef, align 4, !spirv.Decorations !0
@gVar = internal unnamed_addr addrspace(2) constant [16 x i8] zeroinitializer, !spirv.Decorations !2
define spir_kernel void @wrong_at_unification(ptr addrspace(1) align 4 %0, ptr addrspace(1) align 4 %1, ptr addrspace(1) align 4 %2, i32 %3, i32 %4) #0 !kernel_arg_addr_space !424 !kernel_arg_access_qual !425 !kernel_arg_type !426 !kernel_arg_type_qual !427 !kernel_arg_base_type !426 !kernel_arg_name !427 !spirv.ParameterDecorations !428 {
  %6 = alloca [4 x i32], align 4, !spirv.Decorations !0
  %7 = call spir_func i32 @__builtin_IB_get_group_id(i32 noundef 0) #6
  %8 = zext i32 %7 to i64
  %9 = call spir_func i32 @__builtin_IB_get_enqueued_local_size(i32 noundef 0) #6
  %10 = zext i32 %9 to i64
  %11 = mul nuw i64 %10, %8
  %12 = call spir_func i32 @__builtin_IB_get_local_id_x() #6
  %13 = icmp ult i32 %12, 65536
  call void @llvm.assume(i1 %13)
  %14 = zext i32 %12 to i64
  %15 = add nuw i64 %11, %14
  %16 = call spir_func i32 @__builtin_IB_get_global_offset(i32 noundef 0) #6
  %17 = zext i32 %16 to i64
  %18 = add nuw i64 %15, %17
  %19 = insertelement <3 x i64> undef, i64 %18, i32 0
  %20 = call spir_func i32 @__builtin_IB_get_group_id(i32 noundef 1) #6
  %21 = zext i32 %20 to i64
  %22 = call spir_func i32 @__builtin_IB_get_enqueued_local_size(i32 noundef 1) #6
  %23 = zext i32 %22 to i64
  %24 = mul nuw i64 %23, %21
  %25 = call spir_func i32 @__builtin_IB_get_local_id_y() #6
  %26 = icmp ult i32 %25, 65536
  call void @llvm.assume(i1 %26)
  %27 = zext i32 %25 to i64
  %28 = add nuw i64 %24, %27
  %29 = call spir_func i32 @__builtin_IB_get_global_offset(i32 noundef 1) #6
  %30 = zext i32 %29 to i64
  %31 = add nuw i64 %28, %30
  %32 = insertelement <3 x i64> %19, i64 %31, i32 1
  %33 = call spir_func i32 @__builtin_IB_get_group_id(i32 noundef 2) #6
  %34 = zext i32 %33 to i64
  %35 = call spir_func i32 @__builtin_IB_get_enqueued_local_size(i32 noundef 2) #6
  %36 = zext i32 %35 to i64
  %37 = mul nuw i64 %36, %34
  %38 = call spir_func i32 @__builtin_IB_get_local_id_z() #6
  %39 = icmp ult i32 %38, 65536
  call void @llvm.assume(i1 %39)
  %40 = zext i32 %38 to i64
  %41 = add nuw i64 %37, %40
  %42 = call spir_func i32 @__builtin_IB_get_global_offset(i32 noundef 2) #6
  %43 = zext i32 %42 to i64
  %44 = add nuw i64 %41, %43
  %45 = insertelement <3 x i64> %32, i64 %44, i32 2
  %46 = extractelement <3 x i64> %45, i32 0
  %47 = call spir_func i32 @__builtin_IB_get_local_id_x() #6
  %48 = icmp ult i32 %47, 65536
  call void @llvm.assume(i1 %48)
  %49 = zext i32 %47 to i64
  %50 = insertelement <3 x i64> undef, i64 %49, i32 0
  %51 = call spir_func i32 @__builtin_IB_get_local_id_y() #6
  %52 = icmp ult i32 %51, 65536
  call void @llvm.assume(i1 %52)
  %53 = zext i32 %51 to i64
  %54 = insertelement <3 x i64> %50, i64 %53, i32 1
  %55 = call spir_func i32 @__builtin_IB_get_local_id_z() #6
  %56 = icmp ult i32 %55, 65536
  call void @llvm.assume(i1 %56)
  %57 = zext i32 %55 to i64
  %58 = insertelement <3 x i64> %54, i64 %57, i32 2
  %59 = extractelement <3 x i64> %58, i32 0
  %60 = mul i64 400, %59
  %61 = add i64 3000, %60
  %62 = call spir_func i32 @__builtin_IB_get_group_id(i32 noundef 0) #6
  %63 = zext i32 %62 to i64
  %64 = insertelement <3 x i64> undef, i64 %63, i32 0
  %65 = call spir_func i32 @__builtin_IB_get_group_id(i32 noundef 1) #6
  %66 = zext i32 %65 to i64
  %67 = insertelement <3 x i64> %64, i64 %66, i32 1
  %68 = call spir_func i32 @__builtin_IB_get_group_id(i32 noundef 2) #6
  %69 = zext i32 %68 to i64
  %70 = insertelement <3 x i64> %67, i64 %69, i32 2
  %71 = extractelement <3 x i64> %70, i32 0
  %72 = mul i64 100, %71
  %73 = add i64 %61, %72
  %74 = trunc i64 %73 to i32
  %75 = getelementptr inbounds [8 x %struct.Offer], ptr addrspace(3) @wrong_at_unification.standing, i64 0, i64 %59
  %76 = getelementptr inbounds %struct.Offer, ptr addrspace(3) %75, i32 0, i32 0
  store i32 %74, ptr addrspace(3) %76, align 4
  %77 = add i64 100, %59
  %78 = trunc i64 %77 to i32
  %79 = getelementptr inbounds [8 x %struct.Offer], ptr addrspace(3) @wrong_at_unification.standing, i64 0, i64 %59
  %80 = getelementptr inbounds %struct.Offer, ptr addrspace(3) %79, i32 0, i32 1
  store i32 %78, ptr addrspace(3) %80, align 4
  call spir_func void @__builtin_IB_memfence(i1 noundef zeroext true, i1 noundef zeroext false, i1 noundef zeroext false, i1 noundef zeroext false, i1 noundef zeroext false, i1 noundef zeroext false, i1 noundef zeroext false, i1 noundef zeroext false, i32 noundef 0) #7
  call spir_func void @__builtin_IB_thread_group_barrier() #7
  %81 = bitcast ptr %6 to ptr
  call void @llvm.memcpy.p0.p2.i64(ptr align 4 %81, ptr addrspace(2) align 4 @gVar, i64 16, i1 false)
  br label %82
82:                                               ; preds = %128, %5
  %.045 = phi i32 [ 0, %5 ], [ %129, %128 ]
  %.044 = phi i32 [ -2128831035, %5 ], [ %127, %128 ]
  %.042 = phi i32 [ 0, %5 ], [ %.143, %128 ]
  %.0 = phi i32 [ -1, %5 ], [ %.1, %128 ]
  %83 = icmp ult i32 %.045, %3
  br i1 %83, label %84, label %130
84:                                               ; preds = %82
  %85 = zext i32 %3 to i64
  %86 = mul i64 %46, %85
  %87 = zext i32 %.045 to i64
  %88 = add i64 %86, %87
  %89 = mul i64 %88, 2
  %90 = getelementptr inbounds i32, ptr addrspace(1) %0, i64 %89
  %91 = load i32, ptr addrspace(1) %90, align 4
  %92 = zext i32 %3 to i64
  %93 = mul i64 %46, %92
  %94 = zext i32 %.045 to i64
  %95 = add i64 %93, %94
  %96 = mul i64 %95, 2
  %97 = add i64 %96, 1
  %98 = getelementptr inbounds i32, ptr addrspace(1) %0, i64 %97
  %99 = load i32, ptr addrspace(1) %98, align 4
  %100 = and i32 %99, 3
  %101 = icmp ne i32 %100, 0
  br i1 %101, label %102, label %106
102:                                              ; preds = %84
  %103 = zext i32 %100 to i64
  %104 = getelementptr inbounds [4 x i32], ptr %6, i64 0, i64 %103
  %105 = addrspacecast ptr %104 to ptr addrspace(4)
  br label %116
106:                                              ; preds = %84
  %107 = zext i32 %.045 to i64
  %108 = add i64 %59, %107
  %109 = and i64 %108, 7
  %110 = getelementptr inbounds [8 x %struct.Offer], ptr addrspace(3) @wrong_at_unification.standing, i64 0, i64 %109
  %111 = getelementptr inbounds %struct.Offer, ptr addrspace(3) %110, i32 0, i32 0
  %112 = addrspacecast ptr addrspace(3) %111 to ptr addrspace(4)
  %113 = getelementptr inbounds i32, ptr addrspace(1) %2, i64 %46
  %114 = load i32, ptr addrspace(1) %113, align 4
  %115 = add i32 %114, %.045
  store i32 %115, ptr addrspace(1) %113, align 4
  br label %116
116:                                              ; preds = %106, %102
  %.041 = phi ptr addrspace(4) [ %105, %102 ], [ %112, %106 ]
  %117 = call spir_func i32 @toll(i32 %91, i32 %4) #8
  %118 = zext i32 %100 to i64
  %119 = getelementptr inbounds [4 x i32], ptr %6, i64 0, i64 %118
  %120 = load i32, ptr %119, align 4
  %121 = add i32 %120, %117
  store i32 %121, ptr %119, align 4
  %122 = load i32, ptr addrspace(4) %.041, align 4
  %123 = icmp ult i32 %122, %.0
  br i1 %123, label %124, label %125
124:                                              ; preds = %116
  br label %125
125:                                              ; preds = %124, %116
  %.143 = phi i32 [ %100, %124 ], [ %.042, %116 ]
  %.1 = phi i32 [ %122, %124 ], [ %.0, %116 ]
  %126 = add i32 %122, %100
  %127 = call spir_func i32 @fingerprint(i32 %.044, i32 %126) #8
  br label %128
128:                                              ; preds = %125
  %129 = add i32 %.045, 1
  br label %82
130:                                              ; preds = %82
  %131 = getelementptr inbounds %struct.Offer, ptr addrspace(1) %1, i64 %46
  %132 = getelementptr inbounds %struct.Offer, ptr addrspace(1) %131, i32 0, i32 0
  store i32 %.0, ptr addrspace(1) %132, align 4
  %133 = getelementptr inbounds %struct.Offer, ptr addrspace(1) %1, i64 %46
  %134 = getelementptr inbounds %struct.Offer, ptr addrspace(1) %133, i32 0, i32 1
  store i32 %.042, ptr addrspace(1) %134, align 4
  %135 = getelementptr inbounds i32, ptr addrspace(1) %2, i64 %46
  %136 = load i32, ptr addrspace(1) %135, align 4
  %137 = xor i32 %136, %.044
  store i32 %137, ptr addrspace(1) %135, align 4
  ret void
}
define internal spir_func i32 @toll(i32 %0, i32 %1) #0 !non_kernel_arg_type_hints !430 {
  br label %3
3:                                                ; preds = %14, %2
  %.012 = phi i32 [ 0, %2 ], [ %12, %14 ]
  %.011 = phi i32 [ 0, %2 ], [ %15, %14 ]
  %.0 = phi i32 [ %0, %2 ], [ %13, %14 ]
  %4 = icmp ult i32 %.011, 3
  br i1 %4, label %5, label %16
5:                                                ; preds = %3
  %6 = and i32 %.011, 31
  %7 = shl i32 200, %6
  %8 = call i32 @llvm.umin.i32(i32 %.0, i32 %7)
  %9 = mul i32 3, %.011
  %10 = sub i32 %1, %9
  %11 = mul i32 %8, %10
  %12 = add i32 %.012, %11
  %13 = sub i32 %.0, %8
  br label %14
14:                                               ; preds = %5
  %15 = add i32 %.011, 1
  br label %3
16:                                               ; preds = %3
  ret i32 %.012
}
define internal spir_func i32 @fingerprint(i32 %0, i32 %1) #0 !non_kernel_arg_type_hints !430 {
  %3 = xor i32 %0, %1
  %4 = call i32 @llvm.fshl.i32(i32 %3, i32 %3, i32 5)
  %5 = mul i32 %4, 16777619
  ret i32 %5
}
!spirv.MemoryModel = !{!4}
!spirv.Source = !{!5}
!spirv.Generator = !{!6}
!igc.functions = !{!7, !10, !13}
!IGCMetadata = !{!14}
!opencl.ocl.version = !{!421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421}
!opencl.spir.version = !{!421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421, !421}
!llvm.ident = !{!422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422, !422}
!llvm.module.flags = !{!423}
!0 = !{!1}
!1 = !{i32 44, i32 4}
!2 = !{!3}
!3 = !{i32 22}
!4 = !{i32 2, i32 2}
!5 = !{i32 3, i32 200000}
!6 = !{i16 6, i16 14}
!7 = !{ptr @wrong_at_unification, !8}
!8 = !{!9}
!10 = !{ptr @toll, !11}
!11 = !{!12}
!13 = !{ptr @fingerprint, !11}
!45 = !{!"SubgroupIndependentForwardProgressRequired", i1 true}
!51 = !{!"HasPositivePointerOffset", i1 false}
!52 = !{!"HasBufferOffsetArg", i1 true}
!53 = !{!"BufferOffsetArgOptional", i1 true}
!54 = !{!"replaceGlobalOffsetsByZero", i1 false}
!130 = !{!"FuncMD", !131, !132, !241, !242, !253, !254}
!131 = !{!"FuncMDMap[0]", ptr @wrong_at_unification}
!132 = !{!"FuncMDValue[0]", !133, !134, !138, !141, !142, !143, !144, !145, !146, !147, !148, !171, !177, !178, !179, !180, !181, !182, !183, !184, !185, !186, !187, !188, !189, !190, !191, !192, !193, !194, !195, !196, !197, !198, !199, !200, !201, !202, !203, !209, !215, !221, !227, !233, !239, !240}
!133 = !{!"localOffsets"}
!145 = !{!"implicitArgInfoList"}
!147 = !{!"requiredSubGroupSize", i32 0}
!177 = !{!"maxByteOffsets"}
!180 = !{!"CompiledSubGroupsNumber", i32 0}
!191 = !{!"prevFPOffset", i32 0}
!241 = !{!"FuncMDMap[1]", ptr @toll}
!242 = !{!"FuncMDValue[1]", !133, !243, !138, !141, !142, !143, !144, !145, !244, !147, !148, !171, !177, !178, !179, !180, !181, !182, !183, !184, !185, !186, !187, !188, !189, !190, !191, !192, !193, !194, !195, !196, !197, !198, !199, !200, !201, !202, !245, !246, !247, !248, !251, !252, !239, !240}
!253 = !{!"FuncMDMap[2]", ptr @fingerprint}
!254 = !{!"FuncMDValue[2]", !133, !243, !138, !141, !142, !143, !144, !145, !244, !147, !148, !171, !177, !178, !179, !180, !181, !182, !183, !184, !185, !186, !187, !188, !189, !190, !191, !192, !193, !194, !195, !196, !197, !198, !199, !200, !201, !202, !245, !246, !247, !248, !251, !252, !239, !240}
!260 = !{!"numOffsets", i32 0}
!264 = !{!"inlineConstantBufferOffset", i32 -1}
!265 = !{!"inlineConstantBufferGRFOffset", i32 -1}
!272 = !{!"pushableAddressGrfOffset", i32 -1}
!273 = !{!"pushableOffsetGrfOffset", i32 -1}
!284 = !{!"inlineRTGlobalPtrOffset", i32 0}
!285 = !{!"rtSyncSurfPtrOffset", i32 0}
!333 = !{!"SubgroupSize", i32 0}
!341 = !{!"RTAsyncStackSurfaceStateOffset", ptr null}
!343 = !{!"SWHotZoneSurfaceStateOffset", ptr null}
!345 = !{!"SWStackSurfaceStateOffset", ptr null}
!347 = !{!"RTSyncStackSurfaceStateOffset", ptr null}
!375 = !{!"inlineProgramScopeOffsets"}
!388 = !{!"disableMemOptforNegativeOffsetLoads", i1 false}
!421 = !{i32 2, i32 0}
!423 = !{i32 1, !"wchar_size", i32 4}
!424 = !{i32 1, i32 1, i32 1, i32 0, i32 0}
!428 = !{!0, !0, !0, !429, !429}
!429 = !{}
