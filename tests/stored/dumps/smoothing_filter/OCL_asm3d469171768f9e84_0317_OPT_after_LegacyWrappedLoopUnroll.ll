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
  br label %.preheader44
.preheader44:                                     ; preds = %5
  %27 = load i32, ptr addrspace(1) %26, align 4
  %weigh = call spir_func i32 @weigh(i32 %27, i32 0, i32 %4)
  store i32 %weigh, ptr %13, align 4
  %28 = getelementptr i32, ptr addrspace(1) %26, i64 1
  %29 = load i32, ptr addrspace(1) %28, align 4
  %weigh.1 = call spir_func i32 @weigh(i32 %29, i32 1, i32 %4)
  %30 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 1
  store i32 %weigh.1, ptr %30, align 4
  %31 = getelementptr i32, ptr addrspace(1) %28, i64 1
  %32 = load i32, ptr addrspace(1) %31, align 4
  %weigh.2 = call spir_func i32 @weigh(i32 %32, i32 2, i32 %4)
  %33 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 2
  store i32 %weigh.2, ptr %33, align 4
  %34 = getelementptr i32, ptr addrspace(1) %31, i64 1
  %35 = load i32, ptr addrspace(1) %34, align 4
  %weigh.3 = call spir_func i32 @weigh(i32 %35, i32 3, i32 %4)
  %36 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 3
  store i32 %weigh.3, ptr %36, align 4
  %37 = getelementptr i32, ptr addrspace(1) %34, i64 1
  %38 = load i32, ptr addrspace(1) %37, align 4
  %weigh.4 = call spir_func i32 @weigh(i32 %38, i32 4, i32 %4)
  %39 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 4
  store i32 %weigh.4, ptr %39, align 4
  %40 = getelementptr i32, ptr addrspace(1) %37, i64 1
  %41 = load i32, ptr addrspace(1) %40, align 4
  %weigh.5 = call spir_func i32 @weigh(i32 %41, i32 5, i32 %4)
  %42 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 5
  store i32 %weigh.5, ptr %42, align 4
  %43 = getelementptr i32, ptr addrspace(1) %40, i64 1
  %44 = load i32, ptr addrspace(1) %43, align 4
  %weigh.6 = call spir_func i32 @weigh(i32 %44, i32 6, i32 %4)
  %45 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 6
  store i32 %weigh.6, ptr %45, align 4
  %46 = getelementptr i32, ptr addrspace(1) %43, i64 1
  %47 = load i32, ptr addrspace(1) %46, align 4
  %weigh.7 = call spir_func i32 @weigh(i32 %47, i32 7, i32 %4)
  %48 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 7
  store i32 %weigh.7, ptr %48, align 4
  br label %.preheader43
.preheader43:                                     ; preds = %.preheader44
  br label %.preheader43.1
.lr.ph:                                           ; preds = %.preheader
  br label %132
.preheader43.1:                                   ; preds = %.preheader43
  %49 = load i32, ptr %13, align 4
  %50 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 1
  %51 = load i32, ptr %50, align 4
  %52 = call i32 @llvm.smin.i32(i32 %49, i32 %51)
  %53 = call i32 @llvm.smax.i32(i32 %49, i32 %51)
  store i32 %52, ptr %13, align 4
  store i32 %53, ptr %50, align 4
  %54 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 1
  %55 = load i32, ptr %54, align 4
  %56 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 2
  %57 = load i32, ptr %56, align 4
  %58 = call i32 @llvm.smin.i32(i32 %55, i32 %57)
  %59 = call i32 @llvm.smax.i32(i32 %55, i32 %57)
  store i32 %58, ptr %54, align 4
  store i32 %59, ptr %56, align 4
  %60 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 2
  %61 = load i32, ptr %60, align 4
  %62 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 3
  %63 = load i32, ptr %62, align 4
  %64 = call i32 @llvm.smin.i32(i32 %61, i32 %63)
  %65 = call i32 @llvm.smax.i32(i32 %61, i32 %63)
  store i32 %64, ptr %60, align 4
  store i32 %65, ptr %62, align 4
  %66 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 3
  %67 = load i32, ptr %66, align 4
  %68 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 4
  %69 = load i32, ptr %68, align 4
  %70 = call i32 @llvm.smin.i32(i32 %67, i32 %69)
  %71 = call i32 @llvm.smax.i32(i32 %67, i32 %69)
  store i32 %70, ptr %66, align 4
  store i32 %71, ptr %68, align 4
  %72 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 4
  %73 = load i32, ptr %72, align 4
  %74 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 5
  %75 = load i32, ptr %74, align 4
  %76 = call i32 @llvm.smin.i32(i32 %73, i32 %75)
  %77 = call i32 @llvm.smax.i32(i32 %73, i32 %75)
  store i32 %76, ptr %72, align 4
  store i32 %77, ptr %74, align 4
  %78 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 5
  %79 = load i32, ptr %78, align 4
  %80 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 6
  %81 = load i32, ptr %80, align 4
  %82 = call i32 @llvm.smin.i32(i32 %79, i32 %81)
  %83 = call i32 @llvm.smax.i32(i32 %79, i32 %81)
  store i32 %82, ptr %78, align 4
  store i32 %83, ptr %80, align 4
  %84 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 6
  %85 = load i32, ptr %84, align 4
  %86 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 7
  %87 = load i32, ptr %86, align 4
  %88 = call i32 @llvm.smin.i32(i32 %85, i32 %87)
  %89 = call i32 @llvm.smax.i32(i32 %85, i32 %87)
  store i32 %88, ptr %84, align 4
  store i32 %89, ptr %86, align 4
  br label %.preheader
.preheader:                                       ; preds = %.preheader43.1
  %90 = load i32, ptr %13, align 4
  %91 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 1
  %92 = load i32, ptr %91, align 4
  %93 = call i32 @llvm.smin.i32(i32 %90, i32 %92)
  %94 = call i32 @llvm.smax.i32(i32 %90, i32 %92)
  store i32 %93, ptr %13, align 4
  store i32 %94, ptr %91, align 4
  %95 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 1
  %96 = load i32, ptr %95, align 4
  %97 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 2
  %98 = load i32, ptr %97, align 4
  %99 = call i32 @llvm.smin.i32(i32 %96, i32 %98)
  %100 = call i32 @llvm.smax.i32(i32 %96, i32 %98)
  store i32 %99, ptr %95, align 4
  store i32 %100, ptr %97, align 4
  %101 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 2
  %102 = load i32, ptr %101, align 4
  %103 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 3
  %104 = load i32, ptr %103, align 4
  %105 = call i32 @llvm.smin.i32(i32 %102, i32 %104)
  %106 = call i32 @llvm.smax.i32(i32 %102, i32 %104)
  store i32 %105, ptr %101, align 4
  store i32 %106, ptr %103, align 4
  %107 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 3
  %108 = load i32, ptr %107, align 4
  %109 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 4
  %110 = load i32, ptr %109, align 4
  %111 = call i32 @llvm.smin.i32(i32 %108, i32 %110)
  %112 = call i32 @llvm.smax.i32(i32 %108, i32 %110)
  store i32 %111, ptr %107, align 4
  store i32 %112, ptr %109, align 4
  %113 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 4
  %114 = load i32, ptr %113, align 4
  %115 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 5
  %116 = load i32, ptr %115, align 4
  %117 = call i32 @llvm.smin.i32(i32 %114, i32 %116)
  %118 = call i32 @llvm.smax.i32(i32 %114, i32 %116)
  store i32 %117, ptr %113, align 4
  store i32 %118, ptr %115, align 4
  %119 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 5
  %120 = load i32, ptr %119, align 4
  %121 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 6
  %122 = load i32, ptr %121, align 4
  %123 = call i32 @llvm.smin.i32(i32 %120, i32 %122)
  %124 = call i32 @llvm.smax.i32(i32 %120, i32 %122)
  store i32 %123, ptr %119, align 4
  store i32 %124, ptr %121, align 4
  %125 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 6
  %126 = load i32, ptr %125, align 4
  %127 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 7
  %128 = load i32, ptr %127, align 4
  %129 = call i32 @llvm.smin.i32(i32 %126, i32 %128)
  %130 = call i32 @llvm.smax.i32(i32 %126, i32 %128)
  store i32 %129, ptr %125, align 4
  store i32 %130, ptr %127, align 4
  %131 = icmp sgt i32 %3, 0
  br i1 %131, label %.lr.ph, label %179
132:                                              ; preds = %.lr.ph
  br i1 true, label %.if.cond, label %.cont
.if.cond:                                         ; preds = %132
  %133 = mul i32 %23, 3
  %134 = load i32, ptr %13, align 4
  %135 = add i32 %133, %134
  %136 = ashr i32 %135, 2
  br label %.cont
.cont:                                            ; preds = %132, %.if.cond
  %.03845.cont.phi = phi i32 [ %23, %132 ], [ %136, %.if.cond ]
  %137 = icmp slt i32 1, %3
  br i1 %137, label %.if.cond.1, label %.cont.1
.if.cond.1:                                       ; preds = %.cont
  %138 = mul i32 %.03845.cont.phi, 3
  %139 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 1
  %140 = load i32, ptr %139, align 4
  %141 = add i32 %138, %140
  %142 = ashr i32 %141, 2
  br label %.cont.1
.cont.1:                                          ; preds = %.if.cond.1, %.cont
  %.03845.cont.phi.1 = phi i32 [ %.03845.cont.phi, %.cont ], [ %142, %.if.cond.1 ]
  %143 = icmp slt i32 2, %3
  br i1 %143, label %.if.cond.2, label %.cont.2
.if.cond.2:                                       ; preds = %.cont.1
  %144 = mul i32 %.03845.cont.phi.1, 3
  %145 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 2
  %146 = load i32, ptr %145, align 4
  %147 = add i32 %144, %146
  %148 = ashr i32 %147, 2
  br label %.cont.2
.cont.2:                                          ; preds = %.if.cond.2, %.cont.1
  %.03845.cont.phi.2 = phi i32 [ %.03845.cont.phi.1, %.cont.1 ], [ %148, %.if.cond.2 ]
  %149 = icmp slt i32 3, %3
  br i1 %149, label %.if.cond.3, label %.cont.3
.if.cond.3:                                       ; preds = %.cont.2
  %150 = mul i32 %.03845.cont.phi.2, 3
  %151 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 3
  %152 = load i32, ptr %151, align 4
  %153 = add i32 %150, %152
  %154 = ashr i32 %153, 2
  br label %.cont.3
.cont.3:                                          ; preds = %.if.cond.3, %.cont.2
  %.03845.cont.phi.3 = phi i32 [ %.03845.cont.phi.2, %.cont.2 ], [ %154, %.if.cond.3 ]
  %155 = icmp slt i32 4, %3
  br i1 %155, label %.if.cond.4, label %.cont.4
.if.cond.4:                                       ; preds = %.cont.3
  %156 = mul i32 %.03845.cont.phi.3, 3
  %157 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 4
  %158 = load i32, ptr %157, align 4
  %159 = add i32 %156, %158
  %160 = ashr i32 %159, 2
  br label %.cont.4
.cont.4:                                          ; preds = %.if.cond.4, %.cont.3
  %.03845.cont.phi.4 = phi i32 [ %.03845.cont.phi.3, %.cont.3 ], [ %160, %.if.cond.4 ]
  %161 = icmp slt i32 5, %3
  br i1 %161, label %.if.cond.5, label %.cont.5
.if.cond.5:                                       ; preds = %.cont.4
  %162 = mul i32 %.03845.cont.phi.4, 3
  %163 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 5
  %164 = load i32, ptr %163, align 4
  %165 = add i32 %162, %164
  %166 = ashr i32 %165, 2
  br label %.cont.5
.cont.5:                                          ; preds = %.if.cond.5, %.cont.4
  %.03845.cont.phi.5 = phi i32 [ %.03845.cont.phi.4, %.cont.4 ], [ %166, %.if.cond.5 ]
  %167 = icmp slt i32 6, %3
  br i1 %167, label %.if.cond.6, label %.cont.6
.if.cond.6:                                       ; preds = %.cont.5
  %168 = mul i32 %.03845.cont.phi.5, 3
  %169 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 6
  %170 = load i32, ptr %169, align 4
  %171 = add i32 %168, %170
  %172 = ashr i32 %171, 2
  br label %.cont.6
.cont.6:                                          ; preds = %.if.cond.6, %.cont.5
  %.03845.cont.phi.6 = phi i32 [ %.03845.cont.phi.5, %.cont.5 ], [ %172, %.if.cond.6 ]
  %173 = icmp slt i32 7, %3
  br i1 %173, label %.if.cond.7, label %.cont.7
.if.cond.7:                                       ; preds = %.cont.6
  %174 = mul i32 %.03845.cont.phi.6, 3
  %175 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 7
  %176 = load i32, ptr %175, align 4
  %177 = add i32 %174, %176
  %178 = ashr i32 %177, 2
  br label %.cont.7
.cont.7:                                          ; preds = %.if.cond.7, %.cont.6
  %.03845.cont.phi.7 = phi i32 [ %.03845.cont.phi.6, %.cont.6 ], [ %178, %.if.cond.7 ]
  br label %179
179:                                              ; preds = %.cont.7, %.preheader
  %.038.lcssa = phi i32 [ %.03845.cont.phi.7, %.cont.7 ], [ %23, %.preheader ]
  %.037.lcssa = phi i32 [ %.03845.cont.phi.7, %.cont.7 ], [ 0, %.preheader ]
  %180 = sub i32 %.038.lcssa, %.037.lcssa
  %grade = call spir_func i32 @grade(i32 %180)
  %181 = insertelement <4 x i32> undef, i32 %.038.lcssa, i64 0
  %182 = insertelement <4 x i32> %181, i32 %.037.lcssa, i64 1
  %183 = insertelement <4 x i32> %182, i32 %180, i64 2
  %184 = insertelement <4 x i32> %183, i32 %grade, i64 3
  %185 = sext i32 %23 to i64
  %186 = getelementptr inbounds <4 x i32>, ptr addrspace(1) %1, i64 %185
  store <4 x i32> %184, ptr addrspace(1) %186, align 16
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
