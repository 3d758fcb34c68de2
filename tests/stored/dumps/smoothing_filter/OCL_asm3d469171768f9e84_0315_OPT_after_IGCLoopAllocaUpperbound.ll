.lr.ph:                                           ; preds = %.preheader
  br label %50
50:                                               ; preds = %.lr.ph, %.cont
  %.cond.phi = phi i1 [ true, %.lr.ph ], [ %58, %.cont ]
  %.newind.phi = phi i32 [ 0, %.lr.ph ], [ %.newind.next, %.cont ]
  %.03646 = phi i32 [ 0, %.lr.ph ], [ %57, %.cont ]
  %.03845 = phi i32 [ %23, %.lr.ph ], [ %.03845.cont.phi, %.cont ]
  br i1 %.cond.phi, label %.if.cond, label %.cont
.if.cond:                                         ; preds = %50
  %51 = mul i32 %.03845, 3
  %52 = zext i32 %.03646 to i64
  %53 = getelementptr inbounds [8 x i32], ptr %13, i64 0, i64 %52
  %54 = load i32, ptr %53, align 4
  %55 = add i32 %51, %54
  %56 = ashr i32 %55, 2
  br label %.cont
.cont:                                            ; preds = %50, %.if.cond
  %.03845.cont.phi = phi i32 [ %.03845, %50 ], [ %56, %.if.cond ]
  %57 = add nuw nsw i32 %.03646, 1
  %58 = icmp slt i32 %57, %3
  %.newind.next = add i32 %.newind.phi, 1
  %.newcmp = icmp slt i32 %.newind.next, 8
  br i1 %.newcmp, label %50, label %._crit_edge
._crit_edge:                                      ; preds = %.cont
  %.03845.lcssa = phi i32 [ %.03845.cont.phi, %.cont ]
  %.lcssa = phi i32 [ %.03845.cont.phi, %.cont ]
  br label %59
.preheader43:                                     ; preds = %.preheader44, %47
  %.03949 = phi i32 [ 0, %.preheader44 ], [ %48, %47 ]
  br label %36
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
.preheader44:                                     ; preds = %27
  br label %.preheader43
.preheader43:                                     ; preds = %.preheader44, %47
  %.03949 = phi i32 [ 0, %.preheader44 ], [ %48, %47 ]
  br label %36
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
.preheader:                                       ; preds = %47
  %35 = icmp sgt i32 %3, 0
  br i1 %35, label %.lr.ph, label %59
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
.preheader44:                                     ; preds = %27
  br label %.preheader43
