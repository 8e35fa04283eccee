# How TensorFlow fares on the conformance cases. docs/spec.md describes the format.

version: "2.22"

guide: |
  Ops keep their names, keywords, defaults and error classes, so a port is mostly a change of imports.

  | TensorFlow | mapkit |
  | --- | --- |
  | `tf.raw_ops` | `mk.raw_ops`. The V1 table ops, such as `HashTable`, are aliases that run eagerly. |
  | `tf.lookup`, `tf.lookup.experimental` | [`mk.lookup`](tables.md), whose methods give NumPy arrays. `mk.lookup.experimental` has the two mutable tables too. `save` and `mk.load` replace [checkpoints](#tables-in-checkpoints). |
  | `lookup(name=, dynamic_default_values=)`, `lookup_key_dtype=`, `checkpoint=`, `experimental_is_anonymous=` | The same keywords. `name`, `checkpoint` and `experimental_is_anonymous` have no effect. |
  | `tf.ragged.constant`, `tf.RaggedTensor` | `mk.ragged`, `mk.Ragged`, with one ragged axis |
  | `keras.layers.StringLookup`, `IntegerLookup`, `Hashing` | [`mk.preprocessing`](preprocessing.md), with [the same ids](#keras-layers) |
  | `tf.strings.as_string`, `to_hash_bucket_fast`, `to_hash_bucket_strong` | [`mk.strings`](preprocessing.md#strings) |
  | `tensorflow.python.ops.map_ops`, `list_ops` | [`mk.map_ops`, `mk.list_ops`](containers.md). An update costs O(log n), not a copy. |
  | `m, value = tensor_map_erase(...)` | `tensor_map_pop` |
  | `tf.TensorArray` | [`mk.TensorArray`](containers.md#tensorarray), with [the semantics of a graph](#tensorarray) |
  | `tf.SparseTensor`, `tf.sparse` | [`mk.SparseTensor`, `mk.sparse`](sparse.md). The constructor checks the indices. `fill_empty_rows` gives a tensor of no columns one, and a segment sum's gradient is dense, whatever `sparse_gradient` says. `sp * x` takes a scalar or a sparse tensor, and promotes as NumPy does. `softmax` sums repeats first, and `retain` and `to_indicator` cast no array to bools or to integers. `slice` calls its first argument `sp`, and has no `name`. |
  | `tf.nn.embedding_lookup_sparse`, `safe_embedding_lookup_sparse` | [The same names in `mk.sparse`](sparse.md#bags-of-ids). Entries may come in any order. Empty bags at the end get rows too, where TensorFlow's `embedding_lookup_sparse` leaves them out. The table's gradient is dense. |
  | `tf.sigmoid`, `tf.nn.softmax`, `tf.reduce_logsumexp` | [`mk.sigmoid`, `mk.softmax`, `mk.logsumexp`](gradients.md). Where TensorFlow's softmax gives NaN, a row of `-inf` gives zeros, and entries of `+inf` share the weight. |
  | `tf.constant`, `tf.int64`, `tf.errors` | [`mk.constant`, `mk.int64`, `mk.errors`](tensors.md) |
  | `tf.GradientTape`, `tf.UnconnectedGradients`; `tf.tanh`, `tf.reduce_sum` | [`mk.GradientTape`, `mk.UnconnectedGradients`; `np.tanh`, `np.sum`](gradients.md) |
  | Tracing a `tf.function` for its shapes | [`mk.eval_shape`](shapes.md), which knows more sizes and refuses more bad calls |
  | `tf.bfloat16` | [`mk.bfloat16`](tensors.md#bfloat16), which needs the package `ml_dtypes` |
  | The quantised dtypes `qint8`, `quint8`, `qint16`, `quint16` and `qint32`; the floats of 8 bits or fewer; `int4`, `uint4`, `int2` and `uint2` | None: cast such tensors to [another dtype](tensors.md#dtypes) first |
  | Graphs, sessions, devices, `InitializeTableFromDataset` | None: ops run eagerly, on the CPU |

  ## What mapkit lacks

  mapkit has every public name and parameter of `tf.sparse`, of `tf.lookup` and of Keras's
  `StringLookup`, `IntegerLookup`, `Hashing`, `HashedCrossing`, `CategoryEncoding` and
  `TextVectorization`, apart from those below. A name that ends in `=` is a parameter. mapkit's layers
  are plain objects, so they also lack what every `keras.Layer` has, such as `build` and `weights`. CI
  checks this table against the installed TensorFlow and Keras.

  | Of | mapkit lacks | Instead |
  | --- | --- | --- |
  | `tf.sparse` | `map_values` | `sp.with_values(f(sp.values))` |
  | `tf.sparse` | `expand_dims` | `mk.sparse.reshape` |
  | `tf.sparse` | `eye`, `reset_shape` | `mk.SparseTensor(indices, values, dense_shape)` |
  | `tf.sparse` | `bincount` | `CategoryEncoding(n, "count", sparse=True)`, for the rows of a matrix |
  | `tf.sparse` | `sampled_addmm` | `mk.raw_ops.SampledMatMul` gives the products, for matrices. |
  | `tf.sparse` | `maximum`, `minimum`, `reduce_max` | NumPy's functions on `sp.to_dense()`. Unlike `reduce_max`, `np.max` counts the gaps as zeros. |
  | `tf.sparse` | `mask` | It takes `tf.IndexedSlices`. Make an `mk.SparseGradient` of the rows to keep. |
  | `tf.sparse.slice` | `sp_input=`, `name=` | Pass the tensor by position. |
  | `tf.sparse.SparseTensor` | `get_shape`, `set_shape`, `from_value` | `shape`, and the constructor |
  | `tf.sparse.SparseTensor` | `consumers`, `eval`, `graph`, `op` | None: there are no graphs. |
  | `tf.lookup.StaticHashTable` | `default_value` | Keep the value that you passed. |
  | `tf.lookup.StaticHashTable`, `tf.lookup.StaticVocabularyTable`, `tf.lookup.experimental.MutableHashTable`, `tf.lookup.experimental.DenseHashTable` | `name` | None: a table takes a name and ignores it. |
  | `tf.lookup.KeyValueTensorInitializer`, `tf.lookup.TextFileInitializer` | `initialize` | Pass the initializer to a table's constructor. |
  | `keras.layers.StringLookup`, `keras.layers.IntegerLookup`, `keras.layers.TextVectorization` | `update_state`, `finalize_state`, `reset_state` | `adapt`, which takes an iterable of batches |
  | `keras.layers.StringLookup`, `keras.layers.IntegerLookup`, `keras.layers.TextVectorization` | `save_assets`, `load_assets` | `save` and `mk.load`; `load_keras` for Keras's files |
  | `keras.layers.CategoryEncoding` | `convert_weight` | None: pass `count_weights` as they are. |

  ## TensorArray

  `mk.TensorArray` behaves as `tf.TensorArray` does inside a `tf.function`: an update gives a new array
  and leaves the old one as it was, and `clear_after_read` and `close()` empty nothing. Eager TensorFlow
  changes the array in place, so write `array = array.write(i, x)`. Using the array after dropping the
  result is an error.

  | TensorFlow, run eagerly | mapkit |
  | --- | --- |
  | A bad index raises OutOfRangeError, and a float as an index or a size TypeError. | InvalidArgumentError, in the words of the list ops |
  | A negative size, a negative index in `gather`, a `scatter` without one index for each row, and an `unstack` of the wrong dtype or shape all pass. | An error |
  | An empty array stacks to the shape `(0,)`. | It keeps its elements' sizes, with 0 for each that is unknown. Gathering none of them needs their shape. |
  | `element_shape` is a TensorShape, and there is a `grad` method. | It is a tuple or None, and there is none. |

  ## Keras layers

  A trained model depends on its layers' ids. To keep them, give `from_config` the config of Keras's
  layer, with its vocabulary, which the config lacks if it was adapted or read from a file. This step
  needs TensorFlow once; then pickle the new layer, or save its `get_config()`.

  ```python
  import keras
  import mapkit as mk

  theirs = keras.layers.StringLookup(mask_token="", num_oov_indices=2)
  theirs.adapt(["to", "be", "or", "not", "to", "be"])

  config = theirs.get_config() | {"vocabulary": theirs.get_vocabulary()}
  ours = mk.preprocessing.StringLookup.from_config(config)
  words = ["to", "sleep", "", "not"]
  assert ours(words).tolist() == theirs(words).numpy().tolist()

  bins = keras.layers.Hashing(1000, salt=7)
  ours = mk.preprocessing.Hashing.from_config(bins.get_config())
  assert ours(words).tolist() == bins(words).numpy().tolist()
  ```

  [`load_keras`](preprocessing.md#porting-a-model) reads such layers from a `.keras` file, without
  TensorFlow.

  ```python
  keras.Sequential([keras.Input((1,), dtype="string"), theirs]).save("model.keras")

  ours = mk.preprocessing.load_keras("model.keras")[theirs.name]
  assert ours(words).tolist() == theirs(words).numpy().tolist()
  ```

  ## Tables in checkpoints

  mapkit does not read TensorFlow's files. Read a table's arrays with TensorFlow once, and save the new
  table. In a checkpoint, each mutable table is two tensors under its path in the object, and
  `tf.train.list_variables` lists them.

  ```python
  import numpy as np
  import tensorflow as tf

  counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
  counts.insert(["ash", "elm"], tf.constant([3, 5], tf.int64))
  scores = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2)
  scores.insert(tf.constant([7, 8], tf.int64), [0.5, 1.5])
  scores.remove(tf.constant([8], tf.int64))
  prefix = tf.train.Checkpoint(counts=counts, scores=scores).save("checkpoint")

  reader = tf.train.load_checkpoint(prefix)


  def entries(path):
      return [reader.get_tensor(f"{path}/.ATTRIBUTES/table-{part}") for part in ("keys", "values")]


  table = mk.lookup.MutableHashTable(str, mk.int64, 0)
  table.insert(*entries("counts"))
  table.save("counts.safetensors")
  assert mk.load("counts.safetensors")[["elm", "oak"]].tolist() == [5, 0]
  ```

  A dense table is saved as its raw buckets, one in each row. Leave out those that hold the empty key or
  the deleted key.

  ```python
  keys, values = (array[:, 0] for array in entries("scores"))
  is_live = ~np.isin(keys, [-1, -2])
  table = mk.lookup.DenseHashTable(mk.int64, mk.float32, 0.0, -1, -2)
  table.insert(keys[is_live], values[is_live])
  assert (len(table), table[[7, 8]].tolist()) == (1, [0.5, 0.0])
  ```

  A checkpoint holds neither a static table nor the vocabulary of a Keras layer. A SavedModel has its
  static tables, which an op exports. Neither file gives a table's default with its entries, so take
  that from your code.

  ```python
  module = tf.Module()
  module.ids = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["ash"], [4]), -1)
  tf.saved_model.save(module, "saved_model")

  loaded = tf.saved_model.load("saved_model")
  keys, values = tf.raw_ops.LookupTableExportV2(
      table_handle=loaded.ids.resource_handle, Tkeys=tf.string, Tvalues=tf.int32
  )
  initializer = mk.lookup.KeyValueTensorInitializer(keys.numpy(), values.numpy())
  assert mk.lookup.StaticHashTable(initializer, -1)[["ash", "oak"]].tolist() == [4, -1]
  ```

# The ops that TensorFlow runs eagerly. A case that calls any other is an extension.
ops: [
  EmptyTensorMap, TensorMapInsert, TensorMapLookup, TensorMapErase, TensorMapHasKey, TensorMapSize,
  TensorMapStackKeys,
  EmptyTensorList, TensorListReserve, TensorListFromTensor, TensorListPushBack,
  TensorListPushBackBatch, TensorListPopBack, TensorListGetItem, TensorListSetItem,
  TensorListGather, TensorListScatter, TensorListScatterV2, TensorListScatterIntoExistingList,
  TensorListStack, TensorListConcat, TensorListConcatV2, TensorListConcatLists, TensorListSplit,
  TensorListResize, TensorListLength, TensorListElementShape,
  SparseSlice, SparseSliceGrad, SparseToDense, SparseReorder, SparseReshape, SparseConcat,
  SparseSplit, SparseFillEmptyRows, SparseFillEmptyRowsGrad, SparseReduceSum, SparseReduceSumSparse,
  SparseTensorDenseMatMul, SparseAdd, SparseAddGrad, SparseSoftmax,
  SparseSegmentSum, SparseSegmentSumWithNumSegments, SparseSegmentSumGrad, SparseSegmentSumGradV2,
  SparseSegmentMean, SparseSegmentMeanWithNumSegments, SparseSegmentMeanGrad,
  SparseSegmentMeanGradV2, SparseSegmentSqrtN, SparseSegmentSqrtNWithNumSegments,
  SparseSegmentSqrtNGrad, SparseSegmentSqrtNGradV2,
  HashTableV2, MutableHashTableV2, MutableHashTableOfTensorsV2, MutableDenseHashTableV2,
  AnonymousHashTable, AnonymousMutableHashTable, AnonymousMutableHashTableOfTensors,
  AnonymousMutableDenseHashTable,
  LookupTableFindV2, LookupTableInsertV2, LookupTableRemoveV2, LookupTableSizeV2,
  LookupTableExportV2, LookupTableImportV2, InitializeTableV2, InitializeTableFromTextFileV2,
  AsString, StringToHashBucketFast, StringToHashBucketStrong,
  SparseCross, SparseCrossV2, SparseCrossHashed,
]

# The ops in which TensorFlow has a kernel for the dtype variant or resource, and mapkit has none.
fewer_handles: [
  TensorMapInsert, TensorMapLookup, TensorMapErase, TensorMapHasKey, TensorMapStackKeys,
  SparseSlice, SparseReorder, SparseConcat, SparseSplit, SparseFillEmptyRows,
  MutableDenseHashTableV2, AnonymousMutableDenseHashTable, AsString,
]

# Op/constraint, where TensorFlow raises the same class of error in other words.
own_wording:
  - .*/\w+_allowed
  - .*/(is_list|is_map|is_static|element_rank|key_has_this_dtype|key_not_empty)
  - TensorList(FromTensor|Scatter|ScatterV2)/element_shape_rank
  - TensorList(Scatter|ScatterV2)/indices_are_vector
  - TensorList(Stack|Gather|Concat|ConcatV2)/(shapes_merge|elements_merge)
  - TensorListGather/indices_(not_negative|in_range)
  - TensorListConcat(V2)?/(elements_have_rows|empty_shape_is_known)
  - TensorListConcat/(length_is_known|has_zeros)
  - TensorListPopBack/shape_is_known
  - TensorListScatterV2/length_fits
  - TensorListSetItem/index_is_scalar
  - InitializeTableFromTextFileV2/(has_delimiter|file_is_readable|no_blank_line|enough_columns)
  - InitializeTableFromTextFileV2/(valid_number|one_value_per_key)
  - SparseAdd/operand_ranks
  - SparseAddGrad/same_ndims
  - SparseSoftmax/(has_rows|same_rank)
  - SparseCross\w*/(shapes_count|sep_is_scalar|\w+_are_internal)
  - SparseConcat/(same_count|shapes_not_negative|size_fits)
  - SparseReduceSum(Sparse)?/(same_rank|size_fits|rank_fits)
  - SparseReshape/(new_)?size_fits
  - SparseSegment\w+Grad(V2)?/gradient_rank
  - SparseSegment\w+WithNumSegments/count_not_negative
  - SparseSplit/(values_rank|shape_not_negative|in_bounds)
  - SparseToDense/(rank_fits|in_bounds|in_order)

differences:
  gather_gradient:
    mark: fix
    tensorflow: The gradient of TensorListGather keeps only one use of a repeated index.
    mapkit: The uses add up.
    other_result: [TensorListGather/gradient/(repeated|overlapping_and_unset)]
  scatter_gradient:
    mark: fix
    tensorflow: A scattered row gets a gradient even if a later row overwrote it.
    mapkit: It gets zero.
    other_result:
      - TensorListScatter/gradient/(gap_and_duplicate|lists_of_lists)
      - TensorListScatterV2/gradient/(padded|just_long_enough)
      - TensorListScatterIntoExistingList/gradient/repeated
  grown_list_gradient:
    mark: fix
    tensorflow: After a scatter that grows a list, the gradient of its old elements is zero, or an error.
    mapkit: They get their gradient.
    other_result: [TensorListScatterIntoExistingList/gradient/after_push_back]
    refuses: [TensorListScatterIntoExistingList/gradient/(grows|leaves_a_gap)]
  reshaped_element_gradient:
    mark: fix
    tensorflow: Where an element is replaced or read in another shape, or dropped before others are stacked, a gradient has the wrong shape or fails.
    mapkit: Each gradient has the shape of its source.
    other_result: [TensorListSplit/gradient/replaced_by_a_longer_piece]
    refuses:
      - TensorListSetItem/gradient/another_shape
      - TensorListGetItem/gradient/unset_in_two_shapes
      - TensorListStack/gradient/after_popping_another_shape
  missing_list_gradients:
    mark: fix
    tensorflow: TensorListConcatLists and TensorListPushBackBatch silently drop the gradient.
    mapkit: It flows.
    other_result:
      - TensorListConcatLists/gradient/with_itself
      - TensorListPushBackBatch/gradient/two_lists
  array_of_lists_gradient:
    mark: fix
    tensorflow: A gradient through an array of lists fails.
    mapkit: It flows.
    refuses:
      - TensorList(FromTensor|Stack|Gather)/gradient/lists_of_lists
      - TensorListConcatLists/gradient/batched
      - TensorListPushBackBatch/gradient/one_list_twice
  slice_second_order:
    mark: fix
    tensorflow: SparseSliceGrad has no gradient, so a sparse slice has no second derivative.
    mapkit: It has one.
    refuses: [SparseSliceGrad/gradient/.*]
  scatter_gap:
    mark: fix
    tensorflow: Stacking a list in which a scatter left a gap gives garbage, or aborts the process.
    mapkit: The gap reads as zeros.
    aborts: [TensorListScatterIntoExistingList/example/leaves_a_gap_in_integers]
    undefined: [TensorListScatterIntoExistingList/example/leaves_a_gap]
  misfit_elements:
    mark: fix
    tensorflow: Split, and a scatter into an existing list, store elements that break the element shape.
    mapkit: An error.
    accepts:
      - TensorListSplit/violation/pieces_fit
      - TensorListScatterIntoExistingList/violation/rows_fit
  unchecked_element_shape:
    mark: fix
    tensorflow: GetItem and PopBack ignore `element_shape` when the element is set, where Stack and Gather check it.
    mapkit: All four check it.
    accepts:
      - TensorList(GetItem|PopBack)/violation/(element_(shape_rank|sizes|rank)|scalar_element_shape)
      - TensorList(GetItem|PopBack)/violation/(shapes|elements)_merge
  index_rank:
    mark: fix
    tensorflow: A vector as the index of GetItem aborts the process, and Gather and Scatter flatten a matrix of indices.
    mapkit: An error.
    aborts: [TensorListGetItem/violation/index_is_scalar]
    accepts:
      - TensorListGather/violation/indices_are_vector
      - TensorListScatter/example/matrix_of_indices
  empty_gather_range:
    mark: fix
    tensorflow: Gather takes any index if the list's element shape is fully known and has a size of 0.
    mapkit: An index out of range is an error.
    accepts: [TensorListGather/example/out_of_range_among_empty_elements]
  concat_v1_garbage:
    mark: fix
    tensorflow: TensorListConcat does not check `element_shape` against the list's, and can give garbage.
    mapkit: An error.
    undefined: [TensorListConcat/example/asked_for_(other_rows|rows_of_scalars)]
  leading_dims:
    mark: fix
    tensorflow: TensorListConcatV2 does not check `leading_dims`, and a negative one can abort the process.
    mapkit: An error.
    aborts: [TensorListConcatV2/example/negative_length_for_unset]
    accepts: [TensorListConcatV2/violation/leading_dims_(are_vector|not_negative)]
  list_limit:
    mark: fix
    tensorflow: Resize, ConcatLists and PushBackBatch ignore `max_num_elements`, which may be below -1.
    mapkit: Every op keeps to it.
    accepts:
      - TensorList(Resize|ConcatLists)/violation/within_limit
      - TensorListPushBackBatch/violation/not_full
      - EmptyTensorList/violation/limit_range
  long_lists:
    mark: fix
    tensorflow: A list of about 2^31 elements crashes the process, or takes tens of gigabytes.
    mapkit: Unset elements cost nothing, and 2^31 elements or more is an error.
    undefined:
      - TensorListReserve/example/huge
      - TensorListFromTensor/violation/row_count
      - TensorListScatter/violation/length_fits
  element_shape_overflow:
    mark: fix
    tensorflow: TensorListElementShape wraps a size that does not fit in int32.
    mapkit: An error.
    accepts: [TensorListElementShape/violation/sizes_fit]
  handle_as_key:
    mark: fix
    tensorflow: A map takes a list or a table as a key, and never finds it again.
    mapkit: An error.
    accepts:
      - TensorMapInsert/example/list_as_key
      - TensorMap(Insert|HasKey)/violation/key_dtype_allowed
  slice_overflow:
    mark: fix
    tensorflow: SparseSlice overflows on a huge size or dense shape, and loses the entries or fails.
    mapkit: Any int64 works.
    other_result: [SparseSlice/example/largest_size]
    refuses: [SparseSlice/example/huge_dense_shape]
  slice_bounds:
    mark: fix
    tensorflow: SparseSlice keeps or silently drops an index outside the dense shape.
    mapkit: An error.
    accepts: [SparseSlice/violation/in_bounds, SparseSlice/example/negative_index]
  slice_negative_size:
    mark: fix
    tensorflow: SparseSlice takes a negative size if the window lies past the end.
    mapkit: An error, as anywhere else.
    accepts: [SparseSlice/example/negative_size_past_the_end]
  missing_sparse_gradients:
    mark: fix
    tensorflow: SparseConcat and SparseAddGrad silently drop the gradient. SparseSplit and SparseReduceSumSparse have none, nor do the gradient ops of the segment sums and of SparseFillEmptyRows, so those have no second derivative.
    mapkit: Each has a gradient, to any order.
    other_result:
      - SparseConcat/gradient/(columns|rows_of_three)
      - SparseAddGrad/gradient/.*
    refuses:
      - SparseConcat/gradient/pieces_of_a_split
      - Sparse(Split|ReduceSumSparse|FillEmptyRowsGrad|Segment\w+Grad(V2)?)/gradient/.*
  to_dense_gradient:
    mark: fix
    tensorflow: The gradient of SparseToDense fails for a vector of indices and for a scalar result, has the wrong shape for one shared value, and reaches a value that a later one overwrote.
    mapkit: It is right in each case.
    other_result: [SparseToDense/gradient/(one_value_for_all|unsorted_with_a_repeat)]
    refuses: [SparseToDense/gradient/vector_of_indices]
  empty_reduction_gradient:
    mark: fix
    tensorflow: The gradient of SparseReduceSum divides by zero if it keeps an axis of size 0, and that of SparseSoftmax fails on such an axis.
    mapkit: It is empty.
    refuses: [Sparse(ReduceSum|Softmax)/gradient/beside_an_empty_one]
  cross_rows:
    mark: fix
    tensorflow: A cross drops the entries that follow one whose row is out of order or out of bounds, and takes a negative width.
    mapkit: Rows may come in any order, and a bad index or size is an error.
    other_result: [SparseCrossV2/example/unsorted_rows]
    accepts: [SparseCross\w*/violation/(in_bounds|shapes_not_negative)]
  cross_huge_batch:
    mark: fix
    tensorflow: A cross takes memory for every row of the batch.
    mapkit: Rows without entries cost nothing.
    undefined: [SparseCrossV2/example/huge_batch]
  cross_crashes:
    mark: fix
    tensorflow: SparseCrossHashed ends the process if `strong_hash` meets a dense input of integers, or if `num_buckets` or `strong_hash` has several elements.
    mapkit: Those integers are hashed as sparse ones are, and those arguments are an error.
    aborts: [SparseCrossHashed/(example/strong_dense_integers|violation/one_(count|choice))]
  sparse_bounds:
    mark: fix
    tensorflow: SparseReorder, SparseReshape, SparseConcat, SparseFillEmptyRows, SparseAdd, SparseAddGrad, SparseSoftmax and the reductions take an index outside the dense shape, and some a negative size. A reshape moves such an entry onto another.
    mapkit: An error.
    accepts:
      - Sparse(Reorder|Reshape|Concat|FillEmptyRows|ReduceSum|ReduceSumSparse|Add|AddGrad|Softmax)/violation/in_bounds
      - Sparse(Reorder|Add)/violation/shape_not_negative
      - SparseFillEmptyRows/example/negative_width
  unchecked_empty_results:
    mark: fix
    tensorflow: A sparse product and a segment's gradient op check no index if their result, or the dense factor, is empty.
    mapkit: An index out of range is an error.
    accepts:
      - SparseTensorDenseMatMul/example/out_of_range_with_no_columns
      - SparseSegmentSumGrad/example/no_rows_for_the_indices
  negative_product_size:
    mark: fix
    tensorflow: A negative size in `a_shape` of SparseTensorDenseMatMul aborts the process.
    mapkit: An error.
    aborts: [SparseTensorDenseMatMul/violation/shape_not_negative]
  empty_segment_gradient:
    mark: fix
    tensorflow: With no indices, the gradient of a segment sum is uninitialised memory.
    mapkit: It is zeros.
    undefined: [SparseSegment(Sum|Mean|SqrtN)Grad/example/empty]
  sparse_overflow:
    mark: fix
    tensorflow: SparseConcat, SparseReduceSum and SparseSoftmax refuse a dense shape of 2^63 elements or more, and SparseSplit overflows on an axis of 2^31 or more.
    mapkit: Any int64 works.
    refuses:
      - Sparse(Concat|ReduceSum|Softmax)/example/huge_dense_shape
      - SparseSplit/example/long_axis
  unsorted_terms:
    mark: fix
    tensorflow: SparseAdd and SparseAddGrad assume sorted entries without repeats. Given others, the sum keeps an index twice, and gradients are lost.
    mapkit: Entries may come in any order, and repeats add up.
    other_result:
      - SparseAdd(Grad)?/example/(unsorted|repeats)
    refuses: [SparseAdd/gradient/(unsorted|repeats)]
  dropped_sums:
    mark: fix
    tensorflow: SparseAdd drops a sum that is NaN, or the least int32 or int64, whatever the threshold.
    mapkit: It is kept.
    other_result: [SparseAdd/example/(not_a_number|least_integer)]
  threshold_dtype:
    mark: fix
    tensorflow: SparseAdd reads the bytes of `thresh` as if it had the values' dtype, and past its end if that is wider.
    mapkit: A threshold of any dtype counts by its value.
    other_result: [SparseAdd/example/threshold_of_another_dtype]
    refuses: [SparseAdd/gradient/threshold_of_another_dtype]
    undefined:
      - SparseAdd/dtype/Treal=(b?float16|u?int(8|16))
      - SparseAdd/dtype/T=(float64|int64|complex128)
  unsorted_softmax:
    mark: fix
    tensorflow: SparseSoftmax gives its results in sorted order, so those of unsorted entries land on the wrong indices.
    mapkit: Each entry gets its own.
    other_result: [SparseSoftmax/(example|gradient)/unsorted]
  dense_removal:
    mark: fix
    tensorflow: After a removal, a dense table may store a key twice, or fail a find.
    mapkit: Each key is stored once, and finds work.
    other_result: [LookupTableRemoveV2/example/dense_reinsert]
    refuses: [LookupTableRemoveV2/example/dense_churn]
  default_for_each_key:
    mark: fix
    tensorflow: Given a default for each key, static and dense tables use only the first.
    mapkit: Each key gets its own.
    other_result: [LookupTableFindV2/example/(static|dense)_default_for_each_key]
  half_applied:
    mark: fix
    tensorflow: A failed insert, remove or initialisation leaves part of its batch applied.
    mapkit: It changes nothing.
    other_result:
      - LookupTable(Insert|Remove)V2/example/reserved_key_changes_nothing
      - InitializeTableV2/example/failure_leaves_nothing
  second_initialisation:
    mark: fix
    tensorflow: A second initialisation with other data is silently ignored, if it is a file or has the same size.
    mapkit: An error.
    accepts:
      - InitializeTableV2/example/other_data_of_the_same_size
      - InitializeTableFromTextFileV2/(example/second_file|violation/same_data)
  repeated_initialisation:
    mark: fix
    tensorflow: Initialising again with the same data fails if a key repeats in it.
    mapkit: It does nothing.
    refuses: [InitializeTableV2/example/same_data_with_a_repeat]
  repeated_nan:
    mark: fix
    tensorflow: An initializer may not repeat a key whose value is NaN.
    mapkit: It may.
    refuses: [InitializeTableV2/example/repeated_nan]
  dense_import:
    mark: fix
    tensorflow: A dense table imports rows as its buckets without rehashing or checking their width, so keys get lost. It refuses plain pairs, or aborts.
    mapkit: Any pairs load.
    other_result: [LookupTableImportV2/example/dense_bucket_dump]
    refuses: [LookupTableImportV2/example/dense_pairs]
    aborts: [LookupTableImportV2/example/dense_scalar_key]
    accepts: [LookupTableImportV2/example/dense_keys_too_wide]
  unnamed_tables:
    mark: fix
    tensorflow: Mutable tables with the same dtypes and no `shared_name` are one table.
    mapkit: Each is new.
    other_result: [MutableHashTableV2/example/unnamed_tables_are_new]
  name_conflicts:
    mark: fix
    tensorflow: A `shared_name` silently gives the first table, even of another kind, shape or reserved keys.
    mapkit: An error.
    accepts:
      - .*/violation/same_(kind|reserved_keys)
      - MutableHashTableV2/example/name_of_a_static_table
  unchecked_sharing:
    mark: fix
    tensorflow: Once a `shared_name` is taken, a table's shapes, reserved keys and sizing are not checked.
    mapkit: Every call is checked.
    accepts: [MutableDenseHashTableV2/example/checked_when_shared]
  export_dtype:
    mark: fix
    tensorflow: An export with the wrong dtype aborts the process.
    mapkit: An error.
    aborts: [LookupTableExportV2/violation/((Tkeys|Tvalues)_allowed|(key|value)_dtype)]
  array_of_tables:
    mark: fix
    tensorflow: An array of table handles aborts the process, or stands for its first table.
    mapkit: An error.
    aborts: [LookupTable\w+/violation/handle_is_scalar]
    accepts: [InitializeTable\w+/violation/handle_is_scalar]
  byte_order_marks:
    mark: fix
    tensorflow: A byte order mark becomes part of the first key, and UTF-16 gives garbage keys.
    mapkit: The file is decoded.
    other_result: [InitializeTableFromTextFileV2/example/(utf8_mark|utf16)]
    other_error: [InitializeTableFromTextFileV2/violation/file_is_intact]
  offset_overflow:
    mark: fix
    tensorflow: A huge `offset` makes line numbers wrap around.
    mapkit: An offset above 2^62 is an error.
    accepts: [InitializeTableFromTextFileV2/violation/offset_range]
  offset_in_columns:
    mark: fix
    tensorflow: A text file's `offset` is added to every int32 field too.
    mapkit: It is added only to line numbers.
    other_result: [InitializeTableFromTextFileV2/example/offset_spares_columns]
  nul_in_numbers:
    mark: fix
    tensorflow: A number in a text file ends at a NUL byte, whatever follows.
    mapkit: An error.
    accepts: [InitializeTableFromTextFileV2/example/nul_in_a_number]
  float_overflow_in_files:
    mark: fix
    tensorflow: A finite number in a text file becomes infinite if the table's dtype cannot hold it.
    mapkit: An error.
    accepts: [InitializeTableFromTextFileV2/violation/float_fits]
  undecodable_messages:
    mark: fix
    tensorflow: An error that quotes bytes which are not UTF-8 turns into UnicodeDecodeError.
    mapkit: The error keeps its class, and the bytes are escaped.
    other_error: [TensorMapLookup/example/missing_key_is_not_text]
  traced_key_rank:
    mark: fix
    tensorflow: Tracing refuses an import of a matrix of keys and the removal of a scalar key, which both run eagerly.
    mapkit: Inference and running follow one rule.
    refuses:
      - LookupTableImportV2/shapes/(static|dense_bucket_dump|dense_scalar_key)
      - LookupTableRemoveV2/shapes/scalar_key

  dense_export:
    mark: differs
    tensorflow: A dense table exports its raw buckets, with the reserved keys and removed values, and later inserts change the export.
    mapkit: A copy of the live entries.
    other_result:
      - LookupTableExportV2/example/dense_(live_entries|vectors)
      - LookupTableImportV2/example/dense_export_is_a_copy
  carriage_returns:
    mark: differs
    tensorflow: A file whose lines end in CR alone is one line.
    mapkit: It has several, if it holds no LF.
    other_result: [InitializeTableFromTextFileV2/example/carriage_returns]
  file_fault_order:
    mark: differs
    tensorflow: Of several faults in loading a text file, the first that reading meets gives the error.
    mapkit: The table's dtypes come first, then the file and its lines, then repeated keys.
    other_error:
      - InitializeTableFromTextFileV2/example/(several_faults|bool_column_of_a_missing_file)
  unset_variants:
    mark: differs
    tensorflow: An unset element of dtype variant reads as a value that no op accepts.
    mapkit: Reading it is an error.
    accepts:
      - TensorList(PopBack|GetItem|Stack|Gather|ConcatV2)/violation/has_zeros
      - TensorListConcat/example/unset_among_variants
  leading_dims_first:
    mark: differs
    tensorflow: In TensorListConcatV2, `leading_dims` sizes an unset element even against the element shape.
    mapkit: The element shape comes first.
    other_result: [TensorListConcatV2/example/element_shape_before_leading_dims]
  stacked_keys_gradient:
    mark: differs
    tensorflow: A gradient that reaches TensorMapStackKeys raises LookupError.
    mapkit: Keys get no gradient, as in a lookup.
    refuses: [TensorMapInsert/gradient/stacked_float_keys]
  conversion_errors:
    mark: differs
    tensorflow: Some ops raise a plain ValueError for a tensor of the wrong dtype, or for lists of unequal lengths.
    mapkit: Always InvalidArgumentError, which is a ValueError too.
    other_error:
      - SparseCross/violation/(shapes_count|(indices|shapes)_dtype)
      - (EmptyTensorList|TensorListReserve)/violation/\w*num_elements_dtype
      - TensorList(Concat|ConcatV2|ConcatLists|ElementShape|Gather|GetItem|PopBack|Stack)/violation/(input_\w+|ind\w+|leading_dims|element_shape)_dtype
      - (TensorMap(Erase|Lookup|StackKeys)|LookupTableExportV2)/violation/\w+_handle_dtype
  unsupported_dtype_error:
    mark: differs
    tensorflow: Making a table of a dtype that is not supported raises NotFoundError, as does such a dtype in two sparse ops.
    mapkit: InvalidArgumentError.
    other_error:
      - \w*HashTable\w*/violation/(key|value)_dtype_allowed
      - Sparse(FillEmptyRowsGrad|TensorDenseMatMul)/violation/T_allowed
  size_limits:
    mark: differs
    tensorflow: A list's elements may have 64 dimensions or more, and a table's values 2^31 elements or more.
    mapkit: An error.
    accepts:
      - (EmptyTensorList|TensorListReserve)/violation/element_rank
      - \w*OfTensors\w*/violation/value_size
    undefined: [\w*Dense\w*/violation/value_size]
  split_limit:
    mark: differs
    tensorflow: SparseSplit takes more than 65,536 pieces, and raises a plain ValueError for 2^31 outputs or more.
    mapkit: More than 65,536 pieces are an InvalidArgumentError.
    other_error: [SparseSplit/violation/not_too_many_pieces]
  segment_rounding:
    mark: differs
    tensorflow: A segment's mean is its sum times a rounded reciprocal, and a sum of negative zeros is -0.0.
    mapkit: The sum starts from 0.0 and is divided, so the last bit may differ.
    other_result:
      - SparseSegmentSum/(example|gradient)/negative_zero
  softmax_numbers:
    mark: differs
    tensorflow: SparseSoftmax works in the values' dtype, and gives NaN for a row that has `inf` or only `-inf`.
    mapkit: It works in float64, so the last bit may differ. Entries of `inf` share the weight, and those of `-inf` get 0.
    other_result: [SparseSoftmax/example/infinities]
  as_string_limits:
    mark: differs
    tensorflow: AsString takes a `precision` above 2^20, and writes a map or a list as text for debugging.
    mapkit: An error.
    accepts: [AsString/(violation/precision_range|example/of_a_map)]

  table_dtypes:
    mark: extension
    tensorflow: Table keys are int32, int64 or string, each with a few value dtypes.
    mapkit: Keys are any integer, float, bool or string, with any value dtype.
    refuses:
      - \w*Table\w*/dtype/(key_dtype|Tin|Tkeys|K)=(int8|int16|uint\d+|float\d+|bool)
      - \w*Table\w*/dtype/(value_dtype|Tout|Tvalues|V)=(int8|int16|uint\d+|b?float16|complex\d+)
      - (?!\w*Dense)\w*Table\w*/dtype/(value_dtype|Tout|Tvalues)=bool
      - \w*Dense\w*/dtype/value_dtype=string
      - InitializeTableFromTextFileV2/(dtype/K=int32|violation/key_(whole_line|column))
      - LookupTableFindV2/example/float_keys
      - LookupTableInsertV2/example/string_to_string
  product_dtypes:
    mark: extension
    tensorflow: The only integers that SparseTensorDenseMatMul takes are int32.
    mapkit: It takes them all.
    refuses: [SparseTensorDenseMatMul/dtype/T=(int(8|16|64)|uint\d+)]
  arithmetic_dtypes:
    mark: extension
    tensorflow: SparseAdd and SparseAddGrad take no unsigned integers and no floats of 16 bits, and SparseSoftmax no bfloat16.
    mapkit: They take those too.
    refuses:
      - SparseAdd(Grad)?/dtype/T=(b?float16|uint\d+)
      - SparseSoftmax/(dtype|shapes)/T=bfloat16
  scalar_terms:
    mark: extension
    tensorflow: SparseAdd refuses tensors of rank 0.
    mapkit: It adds them.
    refuses: [SparseAdd/example/scalars]
  dense_batches:
    mark: extension
    tensorflow: A dense table takes only a vector of keys.
    mapkit: A batch has any shape.
    refuses: [LookupTableFindV2/example/dense_batch_of_any_shape]
  empty_initializers:
    mark: extension
    tensorflow: An initializer with no entries, or an empty file, is an error.
    mapkit: An empty table.
    refuses:
      - InitializeTable\w+/example/empty
      - InitializeTableFromTextFileV2/example/no_entries_wanted
  blank_lines:
    mark: extension
    tensorflow: A blank line is an error.
    mapkit: It is skipped, unless that would shift line numbers.
    refuses: [InitializeTableFromTextFileV2/example/(trailing_blank_lines|blank_line_between_columns)]
  long_delimiters:
    mark: extension
    tensorflow: A delimiter is one byte.
    mapkit: Any text.
    refuses: [InitializeTableFromTextFileV2/example/long_delimiter]
  concat_v1:
    mark: extension
    tensorflow: TensorListConcat refuses unset elements, and does not use the list's element shape.
    mapkit: It works as TensorListConcatV2 does.
    refuses:
      - TensorListConcat/example/(unset_follows_the_shape|empty)
      - TensorListConcat/(example|gradient)/shape_from_the_list
