// Division and square roots that must be correctly rounded, of any bits: denormals, infinities and NaNs too.
kernel void quotients(global const uint *in, global double *out) {
  size_t g = get_global_id(0);
  double a = as_double((uint2)(in[g + 32], in[g])), b = as_double((uint2)(in[g + 64], in[g + 1]));
  out[4 * g] = a / b;
  out[4 * g + 1] = sqrt(fabs(a));
  out[4 * g + 2] = (int)in[g] / ((int)in[g + 1] + 0.5);
  out[4 * g + 3] = as_float(in[g]) / as_float(in[g + 7]) + (double)sqrt(fabs(as_float(in[g])));
}
