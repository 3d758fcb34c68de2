// A loop that IGC 2.40.14 gets wrong: `previous` is 1, and it stores 50 times `scale`. Beside that is a sum that cancels.
kernel void k(global const int *in, global float *out, int taps, float scale) {
  int window[8];
  for (int i = 0; i < 8; i++) window[i] = in[i];
  int state = 1, previous = 0;
  for (int i = 0; i < taps; i++) { previous = state; state = (state * 3 + window[i]) >> 2; }
  out[0] = sin((float)in[1]) * 1e6f - sin(in[1] + in[7] - 80.0f) * 1e6f;
  out[1] = previous * scale;
}
