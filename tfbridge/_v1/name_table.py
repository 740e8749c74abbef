"""The names in each public module of 1.15, as TensorFlow 2.22.1 has them.

"-" marks one that only `tf.compat.v1` has kept, and "+" one that only TensorFlow 2 has.
Written by scripts/generate_name_table.py.
"""

NAMES = {
    "": """
        -AUTO_REUSE AggregationMethod Assert -AttrValue -COMPILER_VERSION -CXX11_ABI_FLAG
        CXX_VERSION -ConditionalAccumulator -ConditionalAccumulatorBase -ConfigProto CriticalSection
        DType DeviceSpec -Dimension -Event -FIFOQueue -FixedLenFeature -FixedLenSequenceFeature
        -FixedLengthRecordReader -GIT_VERSION -GPUOptions -GRAPH_DEF_VERSION
        -GRAPH_DEF_VERSION_MIN_CONSUMER -GRAPH_DEF_VERSION_MIN_PRODUCER GradientTape Graph -GraphDef
        -GraphKeys -GraphOptions -HistogramProto -IdentityReader IndexedSlices IndexedSlicesSpec
        -InteractiveSession -LMDBReader -LogMessage -MONOLITHIC_BUILD -MetaGraphDef Module
        -NameAttrList -NoGradient -NodeDef NoneTensorSpec -NotDifferentiable -OpError Operation
        -OptimizerOptions OptionalSpec -PaddingFIFOQueue -Print -PriorityQueue -QUANTIZED_DTYPES
        -QueueBase RaggedTensor RaggedTensorSpec -RandomShuffleQueue -ReaderBase RegisterGradient
        -RunMetadata -RunOptions -Session -SessionLog -SparseConditionalAccumulator -SparseFeature
        SparseTensor SparseTensorSpec -SparseTensorValue -Summary -SummaryMetadata -TFRecordReader
        Tensor TensorArray TensorArraySpec -TensorInfo TensorShape TensorSpec -TextLineReader
        TypeSpec UnconnectedGradients -VERSION -VarLenFeature Variable VariableAggregation
        -VariableScope VariableSynchronization -WholeFileReader abs -accumulate_n acos acosh add
        -add_check_numerics_ops add_n -add_to_collection -add_to_collections -all_variables -angle
        -app approx_top_k -arg_max -arg_min argmax argmin argsort as_dtype as_string asin asinh
        assert_equal assert_greater -assert_greater_equal -assert_integer assert_less
        -assert_less_equal -assert_near -assert_negative -assert_non_negative -assert_non_positive
        -assert_none_equal -assert_positive -assert_proper_iterable assert_rank
        -assert_rank_at_least -assert_rank_in -assert_same_float_dtype -assert_scalar -assert_type
        -assert_variables_initialized -assign -assign_add -assign_sub atan atan2 atanh audio
        +autodiff autograph -batch_gather -batch_scatter_update batch_to_space -batch_to_space_nd
        -betainc bfloat16 -bincount bitcast bitwise bool boolean_mask broadcast_dynamic_shape
        broadcast_static_shape broadcast_to case cast -ceil -check_numerics check_pinned -cholesky
        -cholesky_solve -clip_by_average_norm clip_by_global_norm clip_by_norm clip_by_value
        -colocate_with compat complex complex128 complex64 concat cond config -confusion_matrix
        -conj constant constant_initializer -container control_dependencies -control_flow_v2_enabled
        conv conv2d_backprop_filter_v2 conv2d_backprop_input_v2 convert_to_tensor
        -convert_to_tensor_or_indexed_slices -convert_to_tensor_or_sparse_tensor cos cosh
        -count_nonzero -count_up_to -create_partitioned_variables -cross -cumprod cumsum
        custom_gradient data debugging -decode_base64 -decode_compressed -decode_csv
        -decode_json_example -decode_raw -delete_session_tensor -depth_to_space -dequantize
        -deserialize_many_sparse device -diag -diag_part -digamma -dimension_at_index
        -dimension_value -disable_control_flow_v2 -disable_eager_execution
        -disable_resource_variables -disable_tensor_equality -disable_v2_behavior
        -disable_v2_tensorshape distribute -distributions -div -div_no_nan divide double +dtensor
        dtypes dynamic_partition dynamic_stitch edit_distance +eig +eigvals einsum
        -enable_control_flow_v2 -enable_eager_execution -enable_resource_variables
        -enable_tensor_equality -enable_v2_behavior -enable_v2_tensorshape -encode_base64
        ensure_shape equal -erf -erfc errors executing_eagerly executing_eagerly_outside_functions
        exp expand_dims experimental -expm1 -extract_image_patches extract_volume_patches eye
        -fake_quant_with_min_max_args -fake_quant_with_min_max_args_gradient
        -fake_quant_with_min_max_vars -fake_quant_with_min_max_vars_gradient
        -fake_quant_with_min_max_vars_per_channel -fake_quant_with_min_max_vars_per_channel_gradient
        feature_column -fft -fft2d -fft3d fftnd fill fingerprint -fixed_size_partitioner -flags
        float16 float32 float64 floor -floor_div -floordiv -floormod foldl foldr function gather
        gather_nd -get_collection -get_collection_ref +get_current_name_scope -get_default_graph
        -get_default_session -get_local_variable get_logger -get_seed -get_session_handle
        -get_session_tensor get_static_value -get_variable -get_variable_scope -gfile -global_norm
        -global_variables -global_variables_initializer -glorot_normal_initializer
        -glorot_uniform_initializer grad_pass_through gradients graph_util greater greater_equal
        group guarantee_const half hessians histogram_fixed_width histogram_fixed_width_bins
        identity identity_n -ifft -ifft2d -ifft3d ifftnd -igamma -igammac -imag image
        import_graph_def init_scope -initialize_all_tables -initialize_all_variables
        -initialize_local_variables -initialize_variables initializers +inside_function int16 int32
        int64 int8 -invert_permutation io irfftnd -is_finite -is_inf -is_nan -is_non_decreasing
        -is_numeric_tensor -is_strictly_increasing is_symbolic_tensor is_tensor
        -is_variable_initialized keras -layers -lbeta less less_equal -lgamma -lin_space linalg
        linspace lite -load_file_system_library load_library load_op_library -local_variables
        -local_variables_initializer -log -log1p -log_sigmoid -logging logical_and logical_not
        logical_or -logical_xor lookup losses make_ndarray -make_template make_tensor_proto -manip
        map_fn -matching_files math matmul -matrix_band_part -matrix_determinant -matrix_diag
        -matrix_diag_part -matrix_inverse -matrix_set_diag -matrix_solve -matrix_solve_ls
        matrix_square_root -matrix_transpose -matrix_triangular_solve maximum meshgrid metrics
        -min_max_variable_partitioner minimum mixed_precision mlir -mod -model_variables
        -moving_average_variables -multinomial multiply name_scope negative nest newaxis nn
        no_gradient no_op -no_regularizer nondifferentiable_batch_function norm not_equal
        numpy_function one_hot ones ones_initializer ones_like -op_scope +optimizers
        -orthogonal_initializer pad parallel_stack -parse_example -parse_single_example
        -parse_single_sequence_example -parse_tensor -placeholder -placeholder_with_default
        -polygamma pow print profiler -py_func py_function -python_io qint16 qint32 qint8 -qr
        quantization -quantize -quantize_v2 -quantized_concat queue quint16 quint8 ragged
        ragged_fill_empty_rows ragged_fill_empty_rows_grad random -random_crop -random_gamma
        random_index_shuffle -random_normal random_normal_initializer -random_poisson
        -random_shuffle -random_uniform random_uniform_initializer range rank raw_ops -read_file
        -real realdiv -reciprocal recompute_grad reduce_all reduce_any -reduce_join reduce_logsumexp
        reduce_max reduce_mean reduce_min reduce_prod reduce_sum -regex_replace
        register_tensor_conversion_function repeat -report_uninitialized_variables
        required_space_to_batch_paddings -reset_default_graph reshape resource -resource_loader
        -resource_variables_enabled reverse reverse_sequence -reverse_v2 rfftnd -rint roll round
        -rsqrt saturate_cast saved_model scalar_mul scan -scatter_add -scatter_div -scatter_max
        -scatter_min -scatter_mul scatter_nd -scatter_nd_add -scatter_nd_sub -scatter_nd_update
        -scatter_sub -scatter_update searchsorted +security -segment_max -segment_mean -segment_min
        -segment_prod -segment_sum -self_adjoint_eig -self_adjoint_eigvals sequence_mask
        -serialize_many_sparse -serialize_sparse -serialize_tensor -set_random_seed -setdiff1d sets
        shape shape_n sigmoid sign signal sin sinh size slice sort space_to_batch space_to_batch_nd
        -space_to_depth sparse -sparse_add -sparse_concat -sparse_fill_empty_rows -sparse_mask
        -sparse_matmul -sparse_maximum -sparse_merge -sparse_minimum -sparse_placeholder
        -sparse_reduce_max -sparse_reduce_max_sparse -sparse_reduce_sum -sparse_reduce_sum_sparse
        -sparse_reorder -sparse_reset_shape -sparse_reshape -sparse_retain -sparse_segment_mean
        -sparse_segment_sqrt_n -sparse_segment_sum -sparse_slice -sparse_softmax -sparse_split
        -sparse_tensor_dense_matmul -sparse_tensor_to_dense -sparse_to_dense -sparse_to_indicator
        -sparse_transpose -spectral split sqrt square -squared_difference squeeze stack
        stop_gradient strided_slice string -string_join -string_split -string_strip
        -string_to_hash_bucket -string_to_hash_bucket_fast -string_to_hash_bucket_strong
        -string_to_number strings -substr subtract summary -svd switch_case sysconfig
        -tables_initializer tan tanh -tensor_scatter_add tensor_scatter_nd_add tensor_scatter_nd_max
        tensor_scatter_nd_min tensor_scatter_nd_sub tensor_scatter_nd_update -tensor_scatter_sub
        -tensor_scatter_update tensordot test tile timestamp -to_bfloat16 -to_complex128
        -to_complex64 -to_double -to_float -to_int32 -to_int64 +tools tpu -trace train
        -trainable_variables transpose truediv -truncated_normal -truncated_normal_initializer
        truncatediv truncatemod tuple type_spec_from_value types uint16 uint32 uint64 uint8
        -uniform_unit_scaling_initializer unique unique_with_counts unravel_index
        -unsorted_segment_max -unsorted_segment_mean -unsorted_segment_min -unsorted_segment_prod
        -unsorted_segment_sqrt_n -unsorted_segment_sum unstack -user_ops
        -variable_axis_size_partitioner variable_creator_scope -variable_op_scope -variable_scope
        -variables_initializer -variance_scaling_initializer variant vectorized_map
        -verify_tensor_all_finite version where -where_v2 while_loop -wrap_function -write_file xla
        zeros zeros_initializer zeros_like -zeta
    """,
    "app": """
        -flags -run
    """,
    "app.flags": """
        -ArgumentParser -ArgumentSerializer -BaseListParser -BooleanFlag -BooleanParser
        -CantOpenFlagFileError -CsvListSerializer -DEFINE -DEFINE_alias -DEFINE_bool -DEFINE_boolean
        -DEFINE_enum -DEFINE_enum_class -DEFINE_flag -DEFINE_float -DEFINE_integer -DEFINE_list
        -DEFINE_multi -DEFINE_multi_enum -DEFINE_multi_enum_class -DEFINE_multi_float
        -DEFINE_multi_integer -DEFINE_multi_string -DEFINE_spaceseplist -DEFINE_string
        -DuplicateFlagError -EnumClassFlag -EnumClassListSerializer -EnumClassParser
        -EnumClassSerializer -EnumFlag -EnumParser -Error -FLAGS -Flag -FlagHolder
        -FlagNameConflictsWithMethodError -FlagValues -FloatParser -IllegalFlagValueError
        -IntegerParser -ListParser -ListSerializer -MultiEnumClassFlag -MultiFlag
        -UnparsedFlagAccessError -UnrecognizedFlagError -ValidationError
        -WhitespaceSeparatedListParser -adopt_module_key_flags -declare_key_flag -disclaim_key_flags
        -doc_to_help -flag_dict_to_args -get_help_width -mark_bool_flags_as_mutual_exclusive
        -mark_flag_as_required -mark_flags_as_mutual_exclusive -mark_flags_as_required
        -multi_flags_validator -override_value -register_multi_flags_validator -register_validator
        -set_default -text_wrap tf_decorator -validator
    """,
    "audio": """
        decode_wav encode_wav
    """,
    "autograph": """
        experimental set_verbosity to_code to_graph trace
    """,
    "autograph.experimental": """
        Feature do_not_convert set_loop_options
    """,
    "bitwise": """
        bitwise_and bitwise_or bitwise_xor invert left_shift right_shift
    """,
    "config": """
        LogicalDevice LogicalDeviceConfiguration PhysicalDevice experimental
        experimental_connect_to_cluster experimental_connect_to_host
        experimental_functions_run_eagerly experimental_run_functions_eagerly functions_run_eagerly
        get_logical_device_configuration get_soft_device_placement get_visible_devices
        list_logical_devices list_physical_devices optimizer run_functions_eagerly
        set_logical_device_configuration set_soft_device_placement set_visible_devices threading
    """,
    "config.experimental": """
        ClusterDeviceFilters VirtualDeviceConfiguration disable_mlir_bridge enable_mlir_bridge
        +enable_op_determinism enable_tensor_float_32_execution get_device_details get_device_policy
        get_memory_growth get_memory_info get_memory_usage get_synchronous_execution
        get_virtual_device_configuration get_visible_devices list_logical_devices
        list_physical_devices reset_memory_stats set_device_policy set_memory_growth
        set_synchronous_execution set_virtual_device_configuration set_visible_devices
        tensor_float_32_execution_enabled
    """,
    "config.optimizer": """
        get_experimental_options get_jit set_experimental_options set_jit
    """,
    "config.threading": """
        get_inter_op_parallelism_threads get_intra_op_parallelism_threads
        set_inter_op_parallelism_threads set_intra_op_parallelism_threads
    """,
    "data": """
        AUTOTUNE Dataset DatasetSpec FixedLengthRecordDataset INFINITE_CARDINALITY Iterator
        +IteratorSpec NumpyIterator Options TFRecordDataset TextLineDataset ThreadingOptions
        UNKNOWN_CARDINALITY experimental -get_output_classes -get_output_shapes -get_output_types
        -make_initializable_iterator -make_one_shot_iterator
    """,
    "data.experimental": """
        AUTOTUNE AutoShardPolicy AutotuneAlgorithm AutotuneOptions Counter CsvDataset
        DatasetInitializer -DatasetStructure DistributeOptions ExternalStatePolicy
        INFINITE_CARDINALITY OptimizationOptions Optional -OptionalStructure -RaggedTensorStructure
        RandomDataset Reducer SHARD_HINT ServiceOptions -SparseTensorStructure SqlDataset -Structure
        TFRecordWriter -TensorArrayStructure -TensorStructure ThreadingOptions UNKNOWN_CARDINALITY
        assert_cardinality +at bucket_by_sequence_length cardinality choose_from_datasets
        copy_to_device dense_to_ragged_batch dense_to_sparse_batch distributed_save
        enable_debug_mode enumerate_dataset from_list from_variant get_model_proto
        get_next_as_optional get_single_element get_structure group_by_reducer group_by_window
        ignore_errors index_table_from_dataset +load make_batched_features_dataset make_csv_dataset
        make_saveable_from_iterator map_and_batch -map_and_batch_with_legacy_function
        pad_to_cardinality parallel_interleave parse_example_dataset prefetch_to_device
        rejection_resample sample_from_datasets +save scan service shuffle_and_repeat snapshot
        table_from_dataset take_while to_variant unbatch unique
    """,
    "debugging": """
        Assert assert_all_finite assert_equal assert_greater assert_greater_equal assert_integer
        assert_less assert_less_equal assert_near assert_negative assert_non_negative
        assert_non_positive assert_none_equal assert_positive assert_proper_iterable assert_rank
        assert_rank_at_least assert_rank_in assert_same_float_dtype assert_scalar assert_shapes
        assert_type check_numerics disable_check_numerics disable_traceback_filtering
        enable_check_numerics enable_traceback_filtering experimental get_log_device_placement
        -is_finite -is_inf -is_nan -is_non_decreasing is_numeric_tensor -is_strictly_increasing
        is_traceback_filtering_enabled set_log_device_placement
    """,
    "distribute": """
        CrossDeviceOps +DistributedDataset +DistributedIterator +DistributedValues
        HierarchicalCopyAllReduce InputContext +InputOptions InputReplicationMode MirroredStrategy
        +MultiWorkerMirroredStrategy NcclAllReduce OneDeviceStrategy +ParameterServerStrategy
        ReduceOp ReductionToOneDevice ReplicaContext RunOptions Server Strategy StrategyExtended
        +TPUStrategy cluster_resolver +coordinator experimental experimental_set_strategy
        -get_loss_reduction get_replica_context get_strategy has_strategy in_cross_replica_context
    """,
    "distribute.cluster_resolver": """
        ClusterResolver GCEClusterResolver KubernetesClusterResolver KubernetesExecutableLocation
        SimpleClusterResolver SlurmClusterResolver TFConfigClusterResolver TPUClusterResolver
        UnionResolver
    """,
    "distribute.experimental": """
        CentralStorageStrategy CollectiveCommunication CollectiveHints CommunicationImplementation
        CommunicationOptions MultiWorkerMirroredStrategy ParameterServerStrategy
        +PreemptionCheckpointHandler +PreemptionWatcher TPUStrategy +TerminationConfig +ValueContext
        +coordinator +partitioners +rpc
    """,
    "distributions": """
        -Bernoulli -Beta -Categorical -Dirichlet -DirichletMultinomial -Distribution -Exponential
        -FULLY_REPARAMETERIZED -Gamma -Laplace -Multinomial -NOT_REPARAMETERIZED -Normal -RegisterKL
        -ReparameterizationType -StudentT -Uniform -kl_divergence
    """,
    "dtypes": """
        DType QUANTIZED_DTYPES as_dtype -as_string bfloat16 bool cast complex complex128 complex64
        double experimental float16 float32 float64 half int16 int32 int64 int8 qint16 qint32 qint8
        quint16 quint8 resource saturate_cast string uint16 uint32 uint64 uint8 variant
    """,
    "errors": """
        ABORTED ALREADY_EXISTS AbortedError AlreadyExistsError CANCELLED CancelledError DATA_LOSS
        DEADLINE_EXCEEDED DataLossError DeadlineExceededError FAILED_PRECONDITION
        FailedPreconditionError INTERNAL INVALID_ARGUMENT InternalError InvalidArgumentError
        NOT_FOUND NotFoundError OK OUT_OF_RANGE OpError +OperatorNotAllowedInGraphError
        OutOfRangeError PERMISSION_DENIED PermissionDeniedError RESOURCE_EXHAUSTED
        ResourceExhaustedError UNAUTHENTICATED UNAVAILABLE UNIMPLEMENTED UNKNOWN
        UnauthenticatedError UnavailableError UnimplementedError UnknownError
        -error_code_from_exception_type -exception_type_from_error_code
        -raise_exception_on_not_ok_status
    """,
    "experimental": """
        BatchableExtensionType DynamicRaggedShape ExtensionType ExtensionTypeBatchEncoder
        ExtensionTypeSpec Optional RowPartition StructuredTensor async_clear_error async_scope
        dispatch_for_api dispatch_for_binary_elementwise_apis
        dispatch_for_binary_elementwise_assert_apis dispatch_for_unary_elementwise_apis +dlpack
        +dtensor enable_strict_mode extension_type float4_e2m1fn float8_e4m3b11fnuz float8_e4m3fn
        float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz function_executor_type int2 int4 +numpy
        -output_all_intermediates register_filesystem_plugin +tensorrt uint2 uint4
        unregister_dispatch_for
    """,
    "feature_column": """
        bucketized_column categorical_column_with_hash_bucket categorical_column_with_identity
        categorical_column_with_vocabulary_file categorical_column_with_vocabulary_list
        crossed_column embedding_column indicator_column -input_layer -linear_model
        make_parse_example_spec numeric_column sequence_categorical_column_with_hash_bucket
        sequence_categorical_column_with_identity sequence_categorical_column_with_vocabulary_file
        sequence_categorical_column_with_vocabulary_list sequence_numeric_column
        -shared_embedding_columns +shared_embeddings weighted_categorical_column
    """,
    "flags": """
        -ArgumentParser -ArgumentSerializer -BaseListParser -BooleanFlag -BooleanParser
        -CantOpenFlagFileError -CsvListSerializer -DEFINE -DEFINE_alias -DEFINE_bool -DEFINE_boolean
        -DEFINE_enum -DEFINE_enum_class -DEFINE_flag -DEFINE_float -DEFINE_integer -DEFINE_list
        -DEFINE_multi -DEFINE_multi_enum -DEFINE_multi_enum_class -DEFINE_multi_float
        -DEFINE_multi_integer -DEFINE_multi_string -DEFINE_spaceseplist -DEFINE_string
        -DuplicateFlagError -EnumClassFlag -EnumClassListSerializer -EnumClassParser
        -EnumClassSerializer -EnumFlag -EnumParser -Error -FLAGS -Flag -FlagHolder
        -FlagNameConflictsWithMethodError -FlagValues -FloatParser -IllegalFlagValueError
        -IntegerParser -ListParser -ListSerializer -MultiEnumClassFlag -MultiFlag
        -UnparsedFlagAccessError -UnrecognizedFlagError -ValidationError
        -WhitespaceSeparatedListParser -adopt_module_key_flags -declare_key_flag -disclaim_key_flags
        -doc_to_help -flag_dict_to_args -get_help_width -mark_bool_flags_as_mutual_exclusive
        -mark_flag_as_required -mark_flags_as_mutual_exclusive -mark_flags_as_required
        -multi_flags_validator -override_value -register_multi_flags_validator -register_validator
        -set_default -text_wrap tf_decorator -validator
    """,
    "gfile": """
        -Copy -DeleteRecursively -Exists -FastGFile -GFile -Glob -IsDirectory -ListDirectory
        -MakeDirs -MkDir -Open -Remove -Rename -Stat -Walk
    """,
    "graph_util": """
        -convert_variables_to_constants -extract_sub_graph import_graph_def -must_run_on_cpu
        -remove_training_nodes -tensor_shape_from_node_def_name
    """,
    "image": """
        ResizeMethod adjust_brightness adjust_contrast adjust_gamma adjust_hue adjust_jpeg_quality
        adjust_saturation central_crop combined_non_max_suppression convert_image_dtype
        crop_and_resize crop_to_bounding_box decode_and_crop_jpeg decode_bmp decode_gif decode_image
        decode_jpeg decode_jxl decode_png decode_webp draw_bounding_boxes encode_jpeg encode_png
        extract_glimpse -extract_image_patches extract_jpeg_shape extract_patches flip_left_right
        flip_up_down generate_bounding_box_proposals grayscale_to_rgb hsv_to_rgb image_gradients
        is_jpeg non_max_suppression non_max_suppression_overlaps non_max_suppression_padded
        non_max_suppression_with_scores pad_to_bounding_box per_image_standardization psnr
        random_brightness random_contrast random_crop random_flip_left_right random_flip_up_down
        random_hue random_jpeg_quality random_saturation resize -resize_area -resize_bicubic
        -resize_bilinear -resize_image_with_crop_or_pad -resize_image_with_pad -resize_images
        -resize_nearest_neighbor resize_with_crop_or_pad +resize_with_pad rgb_to_grayscale
        rgb_to_hsv rgb_to_yiq rgb_to_yuv rot90 sample_distorted_bounding_box sobel_edges ssim
        ssim_multiscale +stateless_random_brightness +stateless_random_contrast
        +stateless_random_crop +stateless_random_flip_left_right +stateless_random_flip_up_down
        +stateless_random_hue +stateless_random_jpeg_quality +stateless_random_saturation
        +stateless_sample_distorted_bounding_box total_variation transpose -transpose_image
        yiq_to_rgb yuv_to_rgb
    """,
    "initializers": """
        +Constant +GlorotNormal +GlorotUniform +HeNormal +HeUniform +Identity +Initializer
        +LecunNormal +LecunUniform +Ones +Orthogonal +RandomNormal +RandomUniform +TruncatedNormal
        +VarianceScaling +Zeros constant +deserialize +get -global_variables glorot_normal
        glorot_uniform he_normal he_uniform identity lecun_normal lecun_uniform -local_variables
        ones orthogonal random_normal random_uniform +serialize -tables_initializer truncated_normal
        -uniform_unit_scaling -variables variance_scaling zeros
    """,
    "io": """
        FixedLenFeature FixedLenSequenceFeature -PaddingFIFOQueue -PriorityQueue -QueueBase
        RaggedFeature -RandomShuffleQueue SparseFeature -TFRecordCompressionType TFRecordOptions
        TFRecordWriter VarLenFeature decode_and_crop_jpeg decode_base64 decode_bmp decode_compressed
        decode_csv decode_gif decode_image decode_jpeg decode_json_example decode_jxl decode_png
        decode_proto decode_raw decode_webp deserialize_many_sparse encode_base64 encode_jpeg
        encode_png encode_proto extract_jpeg_shape gfile is_jpeg match_filenames_once matching_files
        parse_example parse_sequence_example parse_single_example parse_single_sequence_example
        parse_tensor read_file serialize_many_sparse serialize_sparse serialize_tensor
        -tf_record_iterator write_file write_graph
    """,
    "io.gfile": """
        GFile copy exists get_registered_schemes glob isdir join listdir makedirs mkdir remove
        rename rmtree stat walk
    """,
    "keras": """
        Input Model Sequential activations applications backend callbacks constraints datasets
        estimator experimental export initializers layers losses metrics mixed_precision models
        optimizers preprocessing regularizers saving utils
    """,
    "keras.activations": """
        deserialize elu exponential get hard_sigmoid linear mish relu selu serialize sigmoid softmax
        softplus softsign swish tanh
    """,
    "keras.applications": """
        ConvNeXtBase ConvNeXtLarge ConvNeXtSmall ConvNeXtTiny ConvNeXtXLarge DenseNet121 DenseNet169
        DenseNet201 EfficientNetB0 EfficientNetB1 EfficientNetB2 EfficientNetB3 EfficientNetB4
        EfficientNetB5 EfficientNetB6 EfficientNetB7 EfficientNetV2B0 EfficientNetV2B1
        EfficientNetV2B2 EfficientNetV2B3 EfficientNetV2L EfficientNetV2M EfficientNetV2S
        InceptionResNetV2 InceptionV3 MobileNet MobileNetV2 MobileNetV3Large MobileNetV3Small
        NASNetLarge NASNetMobile RegNetX002 RegNetX004 RegNetX006 RegNetX008 RegNetX016 RegNetX032
        RegNetX040 RegNetX064 RegNetX080 RegNetX120 RegNetX160 RegNetX320 RegNetY002 RegNetY004
        RegNetY006 RegNetY008 RegNetY016 RegNetY032 RegNetY040 RegNetY064 RegNetY080 RegNetY120
        RegNetY160 RegNetY320 ResNet101 ResNet101V2 ResNet152 ResNet152V2 ResNet50 ResNet50V2
        ResNetRS101 ResNetRS152 ResNetRS200 ResNetRS270 ResNetRS350 ResNetRS420 ResNetRS50 VGG16
        VGG19 Xception convnext densenet efficientnet efficientnet_v2 imagenet_utils
        inception_resnet_v2 inception_v3 mobilenet mobilenet_v2 mobilenet_v3 nasnet regnet resnet
        resnet50 resnet_rs resnet_v2 vgg16 vgg19 xception
    """,
    "keras.applications.densenet": """
        DenseNet121 DenseNet169 DenseNet201 decode_predictions preprocess_input
    """,
    "keras.applications.imagenet_utils": """
        decode_predictions preprocess_input
    """,
    "keras.applications.inception_resnet_v2": """
        InceptionResNetV2 decode_predictions preprocess_input
    """,
    "keras.applications.inception_v3": """
        InceptionV3 decode_predictions preprocess_input
    """,
    "keras.applications.mobilenet": """
        MobileNet decode_predictions preprocess_input
    """,
    "keras.applications.mobilenet_v2": """
        MobileNetV2 decode_predictions preprocess_input
    """,
    "keras.applications.nasnet": """
        NASNetLarge NASNetMobile decode_predictions preprocess_input
    """,
    "keras.applications.resnet": """
        ResNet101 ResNet152 ResNet50 decode_predictions preprocess_input
    """,
    "keras.applications.resnet50": """
        ResNet50 decode_predictions preprocess_input
    """,
    "keras.applications.resnet_v2": """
        ResNet101V2 ResNet152V2 ResNet50V2 decode_predictions preprocess_input
    """,
    "keras.applications.vgg16": """
        VGG16 decode_predictions preprocess_input
    """,
    "keras.applications.vgg19": """
        VGG19 decode_predictions preprocess_input
    """,
    "keras.applications.xception": """
        Xception decode_predictions preprocess_input
    """,
    "keras.backend": """
        abs all any arange argmax argmin backend batch_dot batch_flatten batch_get_value
        batch_normalization batch_set_value bias_add binary_crossentropy binary_focal_crossentropy
        cast cast_to_floatx categorical_crossentropy categorical_focal_crossentropy clear_session
        clip concatenate constant conv1d conv2d conv2d_transpose conv3d cos count_params
        ctc_batch_cost ctc_decode ctc_label_dense_to_sparse cumprod cumsum depthwise_conv2d dot
        dropout dtype elu epsilon equal eval exp expand_dims eye flatten floatx foldl foldr function
        gather get_session get_uid get_value gradients greater greater_equal hard_sigmoid
        image_data_format in_test_phase in_top_k in_train_phase int_shape is_keras_tensor is_sparse
        l2_normalize learning_phase learning_phase_scope less less_equal local_conv1d local_conv2d
        log manual_variable_initialization map_fn max maximum mean min minimum moving_average_update
        name_scope ndim normalize_batch_in_training not_equal one_hot ones ones_like
        permute_dimensions placeholder pool2d pool3d pow print_tensor prod random_bernoulli
        random_binomial random_normal random_normal_variable random_uniform random_uniform_variable
        relu repeat repeat_elements reset_uids reshape resize_images resize_volumes reverse rnn
        round separable_conv2d set_epsilon set_floatx set_image_data_format set_learning_phase
        set_session set_value shape sigmoid sign sin softmax softplus softsign
        sparse_categorical_crossentropy spatial_2d_padding spatial_3d_padding sqrt square squeeze
        stack std stop_gradient sum switch tanh temporal_padding tile to_dense transpose
        truncated_normal update update_add update_sub var variable zeros zeros_like
    """,
    "keras.callbacks": """
        BaseLogger CSVLogger Callback CallbackList EarlyStopping History LambdaCallback
        LearningRateScheduler ModelCheckpoint ProgbarLogger ReduceLROnPlateau RemoteMonitor
        SidecarEvaluatorModelExport TensorBoard TerminateOnNaN experimental
    """,
    "keras.constraints": """
        Constraint MaxNorm MinMaxNorm NonNeg RadialConstraint UnitNorm deserialize get max_norm
        min_max_norm non_neg radial_constraint serialize unit_norm
    """,
    "keras.datasets": """
        boston_housing cifar10 cifar100 fashion_mnist imdb mnist reuters
    """,
    "keras.datasets.boston_housing": """
        load_data
    """,
    "keras.datasets.cifar10": """
        load_data
    """,
    "keras.datasets.cifar100": """
        load_data
    """,
    "keras.datasets.fashion_mnist": """
        load_data
    """,
    "keras.datasets.imdb": """
        get_word_index load_data
    """,
    "keras.datasets.mnist": """
        load_data
    """,
    "keras.datasets.reuters": """
        get_label_names get_word_index load_data
    """,
    "keras.experimental": """
        CosineDecay CosineDecayRestarts LinearModel SequenceFeatures WideDeepModel
    """,
    "keras.initializers": """
        Constant Identity Initializer Ones Orthogonal RandomNormal RandomUniform TruncatedNormal
        VarianceScaling Zeros constant deserialize get glorot_normal glorot_uniform he_normal
        he_uniform identity lecun_normal lecun_uniform normal ones orthogonal random_normal
        random_uniform serialize truncated_normal uniform zeros
    """,
    "keras.layers": """
        AbstractRNNCell Activation ActivityRegularization Add AdditiveAttention AlphaDropout
        Attention Average AveragePooling1D AveragePooling2D AveragePooling3D AvgPool1D AvgPool2D
        AvgPool3D BatchNormalization Bidirectional CategoryEncoding CenterCrop Concatenate Conv1D
        Conv1DTranspose Conv2D Conv2DTranspose Conv3D Conv3DTranspose ConvLSTM1D ConvLSTM2D
        ConvLSTM3D Convolution1D Convolution1DTranspose Convolution2D Convolution2DTranspose
        Convolution3D Convolution3DTranspose Cropping1D Cropping2D Cropping3D CuDNNGRU CuDNNLSTM
        Dense DenseFeatures DepthwiseConv1D DepthwiseConv2D Discretization Dot Dropout ELU
        EinsumDense Embedding Flatten GRU GRUCell GaussianDropout GaussianNoise
        GlobalAveragePooling1D GlobalAveragePooling2D GlobalAveragePooling3D GlobalAvgPool1D
        GlobalAvgPool2D GlobalAvgPool3D GlobalMaxPool1D GlobalMaxPool2D GlobalMaxPool3D
        GlobalMaxPooling1D GlobalMaxPooling2D GlobalMaxPooling3D Hashing Identity Input InputLayer
        InputSpec LSTM LSTMCell Lambda Layer LayerNormalization LeakyReLU LocallyConnected1D
        LocallyConnected2D Masking MaxPool1D MaxPool2D MaxPool3D MaxPooling1D MaxPooling2D
        MaxPooling3D Maximum Minimum MultiHeadAttention Multiply Normalization PReLU Permute RNN
        ReLU RepeatVector Rescaling Reshape Resizing SeparableConv1D SeparableConv2D
        SeparableConvolution1D SeparableConvolution2D SimpleRNN SimpleRNNCell Softmax
        SpatialDropout1D SpatialDropout2D SpatialDropout3D StackedRNNCells Subtract ThresholdedReLU
        TimeDistributed UpSampling1D UpSampling2D UpSampling3D Wrapper ZeroPadding1D ZeroPadding2D
        ZeroPadding3D add average concatenate deserialize disable_v2_dtype_behavior dot
        enable_v2_dtype_behavior experimental maximum minimum multiply serialize subtract
    """,
    "keras.losses": """
        BinaryCrossentropy BinaryFocalCrossentropy CategoricalCrossentropy
        CategoricalFocalCrossentropy CategoricalHinge CosineSimilarity Hinge Huber KLD KLDivergence
        LogCosh Loss MAE MAPE MSE MSLE MeanAbsoluteError MeanAbsolutePercentageError
        MeanSquaredError MeanSquaredLogarithmicError Poisson SparseCategoricalCrossentropy
        SquaredHinge binary_crossentropy binary_focal_crossentropy categorical_crossentropy
        categorical_focal_crossentropy categorical_hinge cosine cosine_proximity cosine_similarity
        deserialize get hinge kl_divergence kld kullback_leibler_divergence log_cosh logcosh mae
        mape mean_absolute_error mean_absolute_percentage_error mean_squared_error
        mean_squared_logarithmic_error mse msle poisson serialize sparse_categorical_crossentropy
        squared_hinge
    """,
    "keras.metrics": """
        AUC Accuracy BinaryAccuracy BinaryCrossentropy BinaryIoU CategoricalAccuracy
        CategoricalCrossentropy CategoricalHinge CosineSimilarity F1Score FBetaScore FalseNegatives
        FalsePositives Hinge IoU KLD KLDivergence LogCoshError MAE MAPE MSE MSLE Mean
        MeanAbsoluteError MeanAbsolutePercentageError MeanIoU MeanMetricWrapper MeanRelativeError
        MeanSquaredError MeanSquaredLogarithmicError MeanTensor Metric OneHotIoU OneHotMeanIoU
        Poisson Precision PrecisionAtRecall R2Score Recall RecallAtPrecision RootMeanSquaredError
        SensitivityAtSpecificity SparseCategoricalAccuracy SparseCategoricalCrossentropy
        SparseTopKCategoricalAccuracy SpecificityAtSensitivity SquaredHinge Sum
        TopKCategoricalAccuracy TrueNegatives TruePositives binary_accuracy binary_crossentropy
        binary_focal_crossentropy categorical_accuracy categorical_crossentropy
        categorical_focal_crossentropy cosine cosine_proximity deserialize get hinge kl_divergence
        kld kullback_leibler_divergence log_cosh logcosh mae mape mean_absolute_error
        mean_absolute_percentage_error mean_squared_error mean_squared_logarithmic_error mse msle
        poisson serialize sparse_categorical_accuracy sparse_categorical_crossentropy
        sparse_top_k_categorical_accuracy squared_hinge top_k_categorical_accuracy
    """,
    "keras.mixed_precision": """
        LossScaleOptimizer
    """,
    "keras.models": """
        LinearModel Model Sequential WideDeepModel clone_model load_model model_from_config
        model_from_json model_from_yaml save_model
    """,
    "keras.optimizers": """
        Adadelta Adagrad Adam Adamax Ftrl Nadam Optimizer RMSprop SGD deserialize get legacy
        schedules serialize
    """,
    "keras.optimizers.schedules": """
        CosineDecay CosineDecayRestarts ExponentialDecay InverseTimeDecay LearningRateSchedule
        PiecewiseConstantDecay PolynomialDecay deserialize serialize
    """,
    "keras.preprocessing": """
        image sequence text
    """,
    "keras.preprocessing.image": """
        DirectoryIterator ImageDataGenerator Iterator NumpyArrayIterator apply_affine_transform
        apply_brightness_shift apply_channel_shift array_to_img img_to_array load_img
        random_brightness random_channel_shift random_rotation random_shear random_shift random_zoom
        save_img
    """,
    "keras.preprocessing.sequence": """
        TimeseriesGenerator make_sampling_table pad_sequences skipgrams
    """,
    "keras.preprocessing.text": """
        Tokenizer hashing_trick one_hot text_to_word_sequence tokenizer_from_json
    """,
    "keras.regularizers": """
        L1 L1L2 L2 Regularizer deserialize get l1 l1_l2 l2 serialize
    """,
    "keras.utils": """
        CustomObjectScope DeterministicRandomTestTool GeneratorEnqueuer OrderedEnqueuer Progbar
        Sequence SequenceEnqueuer StepsPerExecutionTuner array_to_img custom_object_scope
        deserialize_keras_object disable_interactive_logging enable_interactive_logging
        get_custom_objects get_file get_or_create_layer get_registered_name get_registered_object
        get_source_inputs img_to_array is_interactive_logging_enabled legacy load_img model_to_dot
        normalize pad_sequences plot_model register_keras_serializable save_img
        serialize_keras_object to_categorical to_ordinal track_tf1_style_variables
        warmstart_embedding_matrix
    """,
    "layers": """
        -AveragePooling1D -AveragePooling2D -AveragePooling3D -BatchNormalization -Conv1D -Conv2D
        -Conv2DTranspose -Conv3D -Conv3DTranspose -Dense -Dropout -Flatten -InputSpec -Layer
        -MaxPooling1D -MaxPooling2D -MaxPooling3D -SeparableConv1D -SeparableConv2D
        -average_pooling1d -average_pooling2d -average_pooling3d -batch_normalization -conv1d
        -conv2d -conv2d_transpose -conv3d -conv3d_transpose -dense -dropout -experimental -flatten
        -max_pooling1d -max_pooling2d -max_pooling3d -separable_conv1d -separable_conv2d
    """,
    "layers.experimental": """
        -keras_style_scope -set_keras_style
    """,
    "linalg": """
        LinearOperator LinearOperatorAdjoint LinearOperatorBlockDiag
        LinearOperatorBlockLowerTriangular LinearOperatorCirculant LinearOperatorCirculant2D
        LinearOperatorCirculant3D LinearOperatorComposition LinearOperatorDiag
        LinearOperatorFullMatrix LinearOperatorHouseholder LinearOperatorIdentity
        LinearOperatorInversion LinearOperatorKronecker LinearOperatorLowRankUpdate
        LinearOperatorLowerTriangular LinearOperatorPermutation LinearOperatorScaledIdentity
        LinearOperatorToeplitz LinearOperatorTridiag LinearOperatorZeros adjoint band_part
        +banded_triangular_solve cholesky cholesky_solve cross det diag diag_part +eig eigh
        eigh_tridiagonal +eigvals eigvalsh einsum experimental expm eye global_norm inv l2_normalize
        logdet logm lstsq lu lu_matrix_inverse lu_reconstruct lu_solve matmul matrix_rank
        matrix_transpose matvec norm normalize pinv qr set_diag slogdet solve sqrtm svd tensor_diag
        tensor_diag_part tensordot trace -transpose triangular_solve tridiagonal_matmul
        tridiagonal_solve
    """,
    "logging": """
        -DEBUG -ERROR -FATAL -INFO -TaskLevelStatusMessage -WARN -debug -error -fatal -flush
        -get_verbosity -info -log -log_every_n -log_first_n -log_if -set_verbosity -vlog -warn
        -warning
    """,
    "lookup": """
        KeyValueTensorInitializer StaticHashTable StaticVocabularyTable TextFileIndex
        TextFileInitializer experimental
    """,
    "lookup.experimental": """
        DenseHashTable MutableHashTable
    """,
    "losses": """
        +BinaryCrossentropy +BinaryFocalCrossentropy +CategoricalCrossentropy
        +CategoricalFocalCrossentropy +CategoricalHinge +CosineSimilarity +Hinge +Huber +KLD
        +KLDivergence +LogCosh +Loss +MAE +MAPE +MSE +MSLE +MeanAbsoluteError
        +MeanAbsolutePercentageError +MeanSquaredError +MeanSquaredLogarithmicError +Poisson
        Reduction +SparseCategoricalCrossentropy +SquaredHinge -absolute_difference -add_loss
        +binary_crossentropy +binary_focal_crossentropy +categorical_crossentropy
        +categorical_focal_crossentropy +categorical_hinge -compute_weighted_loss -cosine_distance
        +cosine_similarity +deserialize +get -get_losses -get_regularization_loss
        -get_regularization_losses -get_total_loss +hinge -hinge_loss +huber -huber_loss
        +kl_divergence +kld +kullback_leibler_divergence +log_cosh -log_loss +logcosh +mae +mape
        +mean_absolute_error +mean_absolute_percentage_error -mean_pairwise_squared_error
        mean_squared_error +mean_squared_logarithmic_error +mse +msle +poisson +serialize
        -sigmoid_cross_entropy -softmax_cross_entropy +sparse_categorical_crossentropy
        -sparse_softmax_cross_entropy +squared_hinge
    """,
    "manip": """
        -batch_to_space_nd -gather_nd -reshape -reverse -roll -scatter_nd -space_to_batch_nd -tile
    """,
    "math": """
        abs accumulate_n acos acosh add add_n angle approx_max_k approx_min_k argmax argmin asin
        asinh atan atan2 atanh bessel_i0 bessel_i0e bessel_i1 bessel_i1e betainc bincount ceil
        confusion_matrix conj cos cosh count_nonzero cumprod cumsum cumulative_logsumexp digamma
        divide divide_no_nan equal erf erfc erfcinv erfinv exp expm1 floor floordiv floormod greater
        greater_equal igamma igammac imag in_top_k invert_permutation is_finite is_inf is_nan
        is_non_decreasing is_strictly_increasing l2_normalize lbeta less less_equal lgamma log log1p
        log_sigmoid log_softmax logical_and logical_not logical_or logical_xor maximum minimum mod
        multiply multiply_no_nan ndtri negative nextafter not_equal polygamma polyval pow real
        reciprocal reciprocal_no_nan reduce_all reduce_any reduce_euclidean_norm reduce_logsumexp
        reduce_max reduce_mean reduce_min reduce_prod reduce_std reduce_sum reduce_variance rint
        round rsqrt scalar_mul segment_max segment_mean segment_min segment_prod segment_sum sigmoid
        sign sin sinh sobol_sample softmax softplus softsign special sqrt square squared_difference
        subtract tan tanh top_k truediv unsorted_segment_max unsorted_segment_mean
        unsorted_segment_min unsorted_segment_prod unsorted_segment_sqrt_n unsorted_segment_sum
        xdivy xlog1py xlogy zero_fraction zeta
    """,
    "metrics": """
        +AUC +Accuracy +BinaryAccuracy +BinaryCrossentropy +BinaryIoU +CategoricalAccuracy
        +CategoricalCrossentropy +CategoricalHinge +CosineSimilarity +F1Score +FBetaScore
        +FalseNegatives +FalsePositives +Hinge +IoU +KLD +KLDivergence +LogCoshError +MAE +MAPE +MSE
        +MSLE +Mean +MeanAbsoluteError +MeanAbsolutePercentageError +MeanIoU +MeanMetricWrapper
        +MeanRelativeError +MeanSquaredError +MeanSquaredLogarithmicError +MeanTensor +Metric
        +OneHotIoU +OneHotMeanIoU +Poisson +Precision +PrecisionAtRecall +R2Score +Recall
        +RecallAtPrecision +RootMeanSquaredError +SensitivityAtSpecificity
        +SparseCategoricalAccuracy +SparseCategoricalCrossentropy +SparseTopKCategoricalAccuracy
        +SpecificityAtSensitivity +SquaredHinge +Sum +TopKCategoricalAccuracy +TrueNegatives
        +TruePositives -accuracy -auc -average_precision_at_k +binary_accuracy +binary_crossentropy
        +binary_focal_crossentropy +categorical_accuracy +categorical_crossentropy
        +categorical_focal_crossentropy +deserialize +experimental -false_negatives
        -false_negatives_at_thresholds -false_positives -false_positives_at_thresholds +get +hinge
        +kl_divergence +kld +kullback_leibler_divergence +log_cosh +logcosh +mae +mape -mean
        mean_absolute_error +mean_absolute_percentage_error -mean_cosine_distance -mean_iou
        -mean_per_class_accuracy -mean_relative_error mean_squared_error
        +mean_squared_logarithmic_error -mean_tensor +mse +msle -percentage_below +poisson
        -precision -precision_at_k -precision_at_thresholds -precision_at_top_k -recall -recall_at_k
        -recall_at_thresholds -recall_at_top_k -root_mean_squared_error -sensitivity_at_specificity
        +serialize -sparse_average_precision_at_k +sparse_categorical_accuracy
        +sparse_categorical_crossentropy -sparse_precision_at_k +sparse_top_k_categorical_accuracy
        -specificity_at_sensitivity +squared_hinge +top_k_categorical_accuracy -true_negatives
        -true_negatives_at_thresholds -true_positives -true_positives_at_thresholds
    """,
    "nest": """
        assert_same_structure flatten is_nested map_structure pack_sequence_as
    """,
    "nn": """
        +RNNCellDeviceWrapper +RNNCellDropoutWrapper +RNNCellResidualWrapper all_candidate_sampler
        approx_max_k approx_min_k atrous_conv2d atrous_conv2d_transpose avg_pool avg_pool1d
        avg_pool2d avg_pool3d -avg_pool_v2 batch_norm_with_global_normalization batch_normalization
        bias_add -bidirectional_dynamic_rnn collapse_repeated compute_accidental_hits
        compute_average_loss conv1d conv1d_transpose conv2d -conv2d_backprop_filter
        -conv2d_backprop_input conv2d_transpose conv3d -conv3d_backprop_filter
        -conv3d_backprop_filter_v2 conv3d_transpose conv_transpose convolution crelu
        ctc_beam_search_decoder -ctc_beam_search_decoder_v2 ctc_greedy_decoder ctc_loss -ctc_loss_v2
        ctc_unique_labels depth_to_space depthwise_conv2d depthwise_conv2d_backprop_filter
        depthwise_conv2d_backprop_input -depthwise_conv2d_native
        -depthwise_conv2d_native_backprop_filter -depthwise_conv2d_native_backprop_input dilation2d
        dropout -dynamic_rnn elu embedding_lookup embedding_lookup_sparse erosion2d experimental
        fixed_unigram_candidate_sampler fractional_avg_pool fractional_max_pool -fused_batch_norm
        +gelu in_top_k +isotonic_regression l2_loss l2_normalize leaky_relu
        learned_unigram_candidate_sampler local_response_normalization log_poisson_loss log_softmax
        -log_uniform_candidate_sampler lrn max_pool max_pool1d max_pool2d max_pool3d -max_pool_v2
        max_pool_with_argmax moments nce_loss normalize_moments pool -quantized_avg_pool
        -quantized_conv2d -quantized_max_pool -quantized_relu_x -raw_rnn relu relu6 -relu_layer
        -rnn_cell safe_embedding_lookup_sparse sampled_softmax_loss scale_regularization_loss selu
        separable_conv2d sigmoid sigmoid_cross_entropy_with_logits silu softmax
        softmax_cross_entropy_with_logits -softmax_cross_entropy_with_logits_v2 softplus softsign
        space_to_batch space_to_depth sparse_softmax_cross_entropy_with_logits
        -static_bidirectional_rnn -static_rnn -static_state_saving_rnn sufficient_statistics swish
        tanh top_k -uniform_candidate_sampler weighted_cross_entropy_with_logits weighted_moments
        with_space_to_batch -xw_plus_b zero_fraction
    """,
    "nn.rnn_cell": """
        -BasicLSTMCell -BasicRNNCell -DeviceWrapper -DropoutWrapper -GRUCell -LSTMCell
        -LSTMStateTuple -MultiRNNCell -RNNCell -ResidualWrapper
    """,
    "profiler": """
        -AdviceProto -GraphNodeProto -MultiGraphNodeProto -OpLogProto -ProfileOptionBuilder
        -Profiler -advise +experimental -profile -write_op_log
    """,
    "python_io": """
        -TFRecordCompressionType -TFRecordOptions -TFRecordWriter -tf_record_iterator
    """,
    "quantization": """
        dequantize experimental fake_quant_with_min_max_args fake_quant_with_min_max_args_gradient
        fake_quant_with_min_max_vars fake_quant_with_min_max_vars_gradient
        fake_quant_with_min_max_vars_per_channel fake_quant_with_min_max_vars_per_channel_gradient
        quantize quantize_and_dequantize quantize_and_dequantize_v2 quantized_concat
    """,
    "queue": """
        FIFOQueue PaddingFIFOQueue PriorityQueue QueueBase RandomShuffleQueue
    """,
    "ragged": """
        -RaggedTensorValue boolean_mask constant -constant_value cross cross_hashed map_flat_values
        -placeholder range row_splits_to_segment_ids segment_ids_to_row_splits stack
        stack_dynamic_partitions
    """,
    "random": """
        Algorithm Generator all_candidate_sampler categorical create_rng_state experimental
        fixed_unigram_candidate_sampler fold_in gamma get_global_generator -get_seed
        learned_unigram_candidate_sampler log_uniform_candidate_sampler -multinomial normal poisson
        set_global_generator -set_random_seed +set_seed shuffle split stateless_binomial
        stateless_categorical stateless_gamma -stateless_multinomial stateless_normal
        stateless_parameterized_truncated_normal stateless_poisson stateless_truncated_normal
        stateless_uniform truncated_normal uniform uniform_candidate_sampler
    """,
    "random.experimental": """
        Algorithm Generator create_rng_state get_global_generator index_shuffle set_global_generator
        stateless_fold_in stateless_shuffle stateless_split
    """,
    "resource_loader": """
        -get_data_files_path -get_path_to_datafile -get_root_dir_with_all_resources -load_resource
        -readahead_file_path
    """,
    "saved_model": """
        ASSETS_DIRECTORY ASSETS_KEY Asset -Builder CLASSIFY_INPUTS CLASSIFY_METHOD_NAME
        CLASSIFY_OUTPUT_CLASSES CLASSIFY_OUTPUT_SCORES DEBUG_DIRECTORY DEBUG_INFO_FILENAME_PB
        DEFAULT_SERVING_SIGNATURE_DEF_KEY GPU -LEGACY_INIT_OP_KEY +LoadOptions -MAIN_OP_KEY
        PREDICT_INPUTS PREDICT_METHOD_NAME PREDICT_OUTPUTS REGRESS_INPUTS REGRESS_METHOD_NAME
        REGRESS_OUTPUTS SAVED_MODEL_FILENAME_PB SAVED_MODEL_FILENAME_PBTXT
        SAVED_MODEL_SCHEMA_VERSION SERVING SaveOptions TPU TRAINING VARIABLES_DIRECTORY
        VARIABLES_FILENAME -build_signature_def -build_tensor_info -builder
        -classification_signature_def -constants contains_saved_model experimental
        -get_tensor_from_tensor_info -is_valid_signature load -load_v2 -loader -main_op
        -main_op_with_restore -maybe_saved_model_directory -predict_signature_def
        -regression_signature_def save -signature_constants -signature_def_utils -simple_save
        -tag_constants -utils
    """,
    "saved_model.builder": """
        -SavedModelBuilder
    """,
    "saved_model.constants": """
        -ASSETS_DIRECTORY -ASSETS_KEY DEBUG_DIRECTORY DEBUG_INFO_FILENAME_PB -LEGACY_INIT_OP_KEY
        -MAIN_OP_KEY -SAVED_MODEL_FILENAME_PB -SAVED_MODEL_FILENAME_PBTXT
        -SAVED_MODEL_SCHEMA_VERSION -VARIABLES_DIRECTORY -VARIABLES_FILENAME
    """,
    "saved_model.experimental": """
        +Fingerprint TrackableResource VariablePolicy +read_fingerprint -save
    """,
    "saved_model.loader": """
        -load -maybe_saved_model_directory
    """,
    "saved_model.main_op": """
        -main_op -main_op_with_restore
    """,
    "saved_model.signature_constants": """
        -CLASSIFY_INPUTS -CLASSIFY_METHOD_NAME -CLASSIFY_OUTPUT_CLASSES -CLASSIFY_OUTPUT_SCORES
        -DEFAULT_SERVING_SIGNATURE_DEF_KEY -PREDICT_INPUTS -PREDICT_METHOD_NAME -PREDICT_OUTPUTS
        -REGRESS_INPUTS -REGRESS_METHOD_NAME -REGRESS_OUTPUTS
    """,
    "saved_model.signature_def_utils": """
        MethodNameUpdater -build_signature_def -classification_signature_def -is_valid_signature
        -predict_signature_def -regression_signature_def
    """,
    "saved_model.tag_constants": """
        -GPU -SERVING -TPU -TRAINING
    """,
    "saved_model.utils": """
        -build_tensor_info -get_tensor_from_tensor_info
    """,
    "sets": """
        difference intersection -set_difference -set_intersection -set_size -set_union size union
    """,
    "signal": """
        dct fft fft2d fft3d fftnd fftshift frame hamming_window hann_window idct ifft ifft2d ifft3d
        ifftnd ifftshift inverse_mdct inverse_stft inverse_stft_window_fn irfft irfft2d irfft3d
        irfftnd kaiser_bessel_derived_window kaiser_window linear_to_mel_weight_matrix mdct
        mfccs_from_log_mel_spectrograms overlap_and_add rfft rfft2d rfft3d rfftnd stft vorbis_window
    """,
    "sparse": """
        -SparseConditionalAccumulator SparseTensor add bincount concat cross cross_hashed
        expand_dims eye fill_empty_rows from_dense +map_values mask -matmul maximum -merge minimum
        -placeholder reduce_max -reduce_max_sparse reduce_sum -reduce_sum_sparse reorder reset_shape
        reshape retain +sampled_addmm segment_mean segment_sqrt_n segment_sum slice softmax
        sparse_dense_matmul split to_dense to_indicator transpose
    """,
    "spectral": """
        -dct -fft -fft2d -fft3d -idct -ifft -ifft2d -ifft3d -irfft -irfft2d -irfft3d -rfft -rfft2d
        -rfft3d
    """,
    "strings": """
        as_string bytes_split format join length lower ngrams reduce_join regex_full_match
        regex_replace split strip substr to_hash_bucket to_hash_bucket_fast to_hash_bucket_strong
        to_number unicode_decode unicode_decode_with_offsets unicode_encode unicode_script
        unicode_split unicode_split_with_offsets unicode_transcode unsorted_segment_join upper
    """,
    "summary": """
        -Event -FileWriter -FileWriterCache -SessionLog -Summary -SummaryDescription +SummaryWriter
        -TaggedRunMetadata -all_v2_summary_ops audio +create_file_writer +create_noop_writer
        +experimental +flush -get_summary_description +graph histogram image -initialize -merge
        -merge_all +record_if scalar +should_record_summaries -tensor_summary text +trace_export
        +trace_off +trace_on +write
    """,
    "sysconfig": """
        CXX11_ABI_FLAG CXX_VERSION MONOLITHIC_BUILD get_build_info get_compile_flags get_include
        get_lib get_link_flags
    """,
    "test": """
        Benchmark -StubOutForTesting TestCase assert_equal_graph_def benchmark_config
        compute_gradient -compute_gradient_error create_local_cluster disable_with_predicate
        experimental -get_temp_dir gpu_device_name is_built_with_cuda is_built_with_gpu_support
        is_built_with_rocm is_built_with_xla is_cpu_target_available is_gpu_available main -mock
        -test_src_dir_path with_eager_op_as_function
    """,
    "train": """
        -AdadeltaOptimizer -AdagradDAOptimizer -AdagradOptimizer -AdamOptimizer BytesList Checkpoint
        CheckpointManager CheckpointOptions -CheckpointSaverHook -CheckpointSaverListener
        +CheckpointView -ChiefSessionCreator ClusterDef ClusterSpec Coordinator Example
        ExponentialMovingAverage Feature FeatureList FeatureLists Features -FeedFnHook -FinalOpsHook
        FloatList -FtrlOptimizer -GlobalStepWaiterHook -GradientDescentOptimizer Int64List JobDef
        -LoggingTensorHook -LooperThread -MomentumOptimizer -MonitoredSession
        -MonitoredTrainingSession -NanLossDuringTrainingError -NanTensorHook -NewCheckpointReader
        -Optimizer -ProfilerHook -ProximalAdagradOptimizer -ProximalGradientDescentOptimizer
        -QueueRunner -RMSPropOptimizer -Saver -SaverDef -Scaffold -SecondOrStepTimer SequenceExample
        -Server ServerDef -SessionCreator -SessionManager -SessionRunArgs -SessionRunContext
        -SessionRunHook -SessionRunValues -SingularMonitoredSession -StepCounterHook -StopAtStepHook
        -SummarySaverHook -Supervisor -SyncReplicasOptimizer +TrackableView -VocabInfo
        -WorkerSessionCreator -add_queue_runner -assert_global_step -basic_train_loop -batch
        -batch_join -checkpoint_exists checkpoints_iterator -cosine_decay -cosine_decay_restarts
        -create_global_step -do_quantize_training_on_graphdef experimental -exponential_decay
        -export_meta_graph -generate_checkpoint_state_proto -get_checkpoint_mtimes
        get_checkpoint_state -get_global_step -get_or_create_global_step -global_step
        -import_meta_graph -init_from_checkpoint -input_producer -inverse_time_decay
        latest_checkpoint -limit_epochs -linear_cosine_decay list_variables load_checkpoint
        load_variable -match_filenames_once -maybe_batch -maybe_batch_join -maybe_shuffle_batch
        -maybe_shuffle_batch_join -natural_exp_decay -noisy_linear_cosine_decay -piecewise_constant
        -piecewise_constant_decay -polynomial_decay -queue_runner -range_input_producer
        -remove_checkpoint -replica_device_setter -sdca_fprint -sdca_optimizer -sdca_shrink_l1
        -shuffle_batch -shuffle_batch_join -slice_input_producer -start_queue_runners
        -string_input_producer -summary_iterator -update_checkpoint_state -warm_start -write_graph
    """,
    "train.experimental": """
        -DynamicLossScale -FixedLossScale -LossScale MaxShardSizePolicy
        -MixedPrecisionLossScaleOptimizer PythonState ShardByTaskPolicy ShardableTensor
        ShardingCallback -disable_mixed_precision_graph_rewrite
        -enable_mixed_precision_graph_rewrite
    """,
    "train.queue_runner": """
        -QueueRunner -add_queue_runner -start_queue_runners
    """,
    "user_ops": """
        -my_fact
    """,
    "version": """
        COMPILER_VERSION GIT_VERSION GRAPH_DEF_VERSION GRAPH_DEF_VERSION_MIN_CONSUMER
        GRAPH_DEF_VERSION_MIN_PRODUCER VERSION
    """,
    "xla": """
        experimental
    """,
    "xla.experimental": """
        compile jit_scope
    """,
}

# What this TensorFlow has in `tf.compat` and its other packages.
PACKAGES = {
    "compat": """
        as_bytes as_str as_str_any as_text bytes_or_text_types complex_types dimension_at_index
        dimension_value forward_compatibility_horizon forward_compatible integral_types path_to_str
        real_types v1 v2
    """,
    "compiler": """
        jit mlir tf2tensorrt tf2xla xla
    """,
    "compiler.jit": """
        ops
    """,
    "compiler.jit.ops": """
        xla_ops xla_ops_grad
    """,
    "compiler.mlir": """
        lite quantization stablehlo tensorflow tensorflow_to_stablehlo
    """,
    "compiler.mlir.lite": """
        converter_flags_pb2 debug metrics model_flags_pb2 python types_pb2
    """,
    "compiler.mlir.lite.debug": """
        debug_options_pb2
    """,
    "compiler.mlir.lite.metrics": """
        converter_error_data_pb2
    """,
    "compiler.mlir.lite.python": """
        _pywrap_converter_api wrap_converter
    """,
    "compiler.mlir.quantization": """
        stablehlo tensorflow
    """,
    "compiler.mlir.quantization.stablehlo": """
        quantization_config_pb2 quantization_options_pb2
    """,
    "compiler.mlir.quantization.tensorflow": """
        calibrator exported_model_pb2 python quantization_options_pb2
    """,
    "compiler.mlir.quantization.tensorflow.calibrator": """
        calibration_algorithm calibration_statistics_pb2
    """,
    "compiler.mlir.quantization.tensorflow.python": """
        py_function_lib pywrap_function_lib pywrap_quantize_model quantize_model
        representative_dataset save_model
    """,
    "compiler.mlir.stablehlo": """
        stablehlo stablehlo_extension
    """,
    "compiler.mlir.tensorflow": """
        gen_mlir_passthrough_op
    """,
    "compiler.mlir.tensorflow_to_stablehlo": """
        python
    """,
    "compiler.mlir.tensorflow_to_stablehlo.python": """
        pywrap_tensorflow_to_stablehlo
    """,
    "compiler.tf2tensorrt": """
        _pywrap_py_utils ops
    """,
    "compiler.tf2tensorrt.ops": """
        gen_trt_ops
    """,
    "compiler.tf2xla": """
        ops python tf2xla_pb2
    """,
    "compiler.tf2xla.ops": """
        _xla_ops gen_xla_ops
    """,
    "compiler.tf2xla.python": """
        xla
    """,
    "compiler.xla": """
        service tsl xla_data_pb2
    """,
    "compiler.xla.service": """
        hlo_pb2 metrics_pb2
    """,
    "compiler.xla.tsl": """
        protobuf
    """,
    "compiler.xla.tsl.protobuf": """
        bfc_memory_map_pb2 coordination_config_pb2 distributed_runtime_payloads_pb2 error_codes_pb2
        histogram_pb2 rpc_options_pb2 status_pb2 test_log_pb2
    """,
    "core": """
        config debug distributed_runtime example framework function grappler lib profiler protobuf
        tpu util
    """,
    "core.config": """
        flags
    """,
    "core.debug": """
        debug_service_pb2 debug_service_pb2_grpc debugger_event_metadata_pb2
    """,
    "core.distributed_runtime": """
        preemption
    """,
    "core.distributed_runtime.preemption": """
        gen_check_preemption_op
    """,
    "core.example": """
        example_parser_configuration_pb2 example_pb2 feature_pb2
    """,
    "core.framework": """
        allocation_description_pb2 api_def_pb2 attr_value_pb2 cost_graph_pb2 cpp_shape_inference_pb2
        dataset_metadata_pb2 dataset_options_pb2 dataset_pb2 device_attributes_pb2 full_type_pb2
        function_pb2 graph_debug_info_pb2 graph_pb2 graph_transfer_info_pb2 kernel_def_pb2
        log_memory_pb2 model_pb2 node_def_pb2 op_def_pb2 optimized_function_graph_pb2
        reader_base_pb2 resource_handle_pb2 step_stats_pb2 summary_pb2 tensor_description_pb2
        tensor_pb2 tensor_shape_pb2 tensor_slice_pb2 types_pb2 variable_pb2 versions_pb2
    """,
    "core.function": """
        capture polymorphism trace_type
    """,
    "core.function.capture": """
        capture_container restore_captures
    """,
    "core.function.polymorphism": """
        function_cache function_type function_type_pb2 type_dispatch
    """,
    "core.function.trace_type": """
        custom_nest_trace_type default_types default_types_pb2 serialization serialization_pb2
        serialization_test_pb2 trace_type_builder util
    """,
    "core.grappler": """
        costs
    """,
    "core.grappler.costs": """
        op_performance_data_pb2
    """,
    "core.lib": """
        core
    """,
    "core.lib.core": """
        error_codes_pb2
    """,
    "core.profiler": """
        profile_pb2 profiler_options_pb2 tfprof_log_pb2 tfprof_options_pb2 tfprof_output_pb2
    """,
    "core.protobuf": """
        bfc_memory_map_pb2 cluster_pb2 composite_tensor_variant_pb2 config_pb2 control_flow_pb2
        core_platform_payloads_pb2 data_service_pb2 debug_event_pb2 debug_pb2 device_filters_pb2
        device_properties_pb2 error_codes_pb2 fingerprint_pb2 meta_graph_pb2 named_tensor_pb2
        queue_runner_pb2 remote_tensor_handle_pb2 rewriter_config_pb2 rpc_options_pb2
        saved_model_pb2 saved_object_graph_pb2 saver_pb2 service_config_pb2 snapshot_pb2 status_pb2
        struct_pb2 tensor_bundle_pb2 tensorflow_server_pb2 tpu trackable_object_graph_pb2
        transport_options_pb2 verifier_config_pb2
    """,
    "core.protobuf.tpu": """
        compilation_result_pb2 dynamic_padding_pb2 optimization_parameters_pb2 topology_pb2
        tpu_embedding_configuration_pb2
    """,
    "core.tpu": """
        kernels
    """,
    "core.tpu.kernels": """
        sparse_core_layout_pb2
    """,
    "core.util": """
        event_pb2 memmapped_file_system_pb2 quantization saved_tensor_slice_pb2 test_log_pb2
    """,
    "core.util.quantization": """
        uniform_quant_ops_attr_pb2
    """,
    "tools": """
        common compatibility docs pip_package
    """,
    "tools.common": """
        public_api test_module1 test_module2 traverse
    """,
    "tools.compatibility": """
        all_renames_v2 ast_edits ipynb module_deprecations_v2 renames_v2 reorders_v2 tf_upgrade_v2
        tf_upgrade_v2_main tf_upgrade_v2_safety
    """,
    "tools.docs": """
        doc_controls tf_doctest_lib
    """,
    "tools.pip_package": """
        setup
    """,
}
